"""Which folders make up the board."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from elkbench.errors import InputError
from elkbench.results.store import Entry, read_entries


@dataclass(frozen=True)
class Board:
    own: Path  # where `submit` writes
    packaged: Path | None = None  # the released entries, shown beside a user's own

    @staticmethod
    def find(folder: Path | None) -> "Board":
        """The given folder; else the checkout's leaderboard/; else the user's entries beside the packaged ones."""
        if folder is not None:
            return Board(folder.expanduser())
        if checkout := _checkout_board(Path.cwd()):
            return Board(checkout)
        packaged = Path(__file__).with_name("snapshot")  # an editable install has none, and has its checkout instead
        own = platformdirs.user_data_path("elkbench") / "leaderboard"
        return Board(own, packaged if packaged.is_dir() else _checkout_board(packaged))

    @staticmethod
    def existing(folder: Path | None) -> "Board":
        """As `find`, for a command that only reads: a mistyped folder must not look like an empty board."""
        if folder is not None and not folder.expanduser().is_dir():
            raise InputError(f"There is no board at {folder}.")
        return Board.find(folder)

    def read(self) -> tuple[list[Entry], list[str]]:
        """The entries, and a message for each that cannot be read."""
        found = [read_entries(folder) for folder in (self.packaged, self.own) if folder]
        return [entry for entries, _ in found for entry in entries], [note for _, notes in found for note in notes]

    def is_personal(self, entry: Entry) -> bool:
        return self.packaged is not None and entry.folder.is_relative_to(self.own)


def _checkout_board(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / "benchmark" / "elkbench").is_dir() and (folder / "leaderboard").is_dir():
            return folder / "leaderboard"
    return None
