"""Which folders make up the board, and the tables that their entries make."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from elkbench.board.ranking import Row, arrange, tier_order
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.results.model import Result
from elkbench.results.resamples import HEADLINE, read_resamples
from elkbench.results.store import Entry, read_entries
from elkbench.tracks import RECORDS

LARGEST_SCORE = 1e9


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

    def with_packaged(self) -> "Board":
        """Beside the entries of the usual board, which has the baselines."""
        usual = Board.find(None)
        released = usual.packaged or usual.own
        return self if self.packaged or released.resolve() == self.own.resolve() else Board(self.own, released)

    def read(self) -> tuple[list[Entry], list[str]]:
        """The entries, and a message for each that cannot be read."""
        found = [read_entries(folder) for folder in (self.packaged, self.own) if folder]
        return [entry for entries, _ in found for entry in entries], [note for _, notes in found for note in notes]

    def rows(
        self, suite: str | None = None, track: str | None = None, access: str | None = None
    ) -> tuple[list[Row], list[str]]:
        """The entries of a suite (a name or a file), track and tier, and a message for each damaged entry."""
        if track:
            lookup(track, RECORDS, "track")
        if access:
            lookup(access, tier_order(), "access tier")
        (entries, damaged), rows = self.read(), []
        for entry in _of_suite(entries, suite) if suite else entries:
            result, resamples = entry.result, None
            if (track or result.track, access or result.access) != (result.track, result.access):
                continue
            if result.track not in RECORDS:
                damaged.append(f"{entry.folder}: its track, {result.track}, is not installed")
                continue
            if not _can_be_ranked(result):
                damaged.append(f"{entry.folder}: it has no sound score on the whole suite")
                continue
            try:
                resamples = read_resamples(entry.folder, headline_only=True)[HEADLINE]
            except InputError as error:
                damaged.append(f"{entry.folder}: its ties are not marked, since {error}")
            rows.append(Row(result, "yours" * self.is_personal(entry), resamples, entry.folder))
        return rows, damaged

    def standings(
        self, suite: str | None = None, track: str | None = None, access: str | None = None
    ) -> tuple[list[list[Row]], list[str]]:
        """As `rows`, in ranked tables."""
        rows, damaged = self.rows(suite, track, access)
        return arrange(rows), damaged

    def is_personal(self, entry: Entry) -> bool:
        return self.packaged is not None and entry.folder.is_relative_to(self.own)


def _of_suite(entries: list[Entry], suite: str) -> list[Entry]:
    if named := [entry for entry in entries if entry.result.suite.name == suite]:
        return named
    from elkbench.suites.assets import Asset
    from elkbench.suites.model import BUILT_IN, load_suite

    if not (suite.lower().endswith(".toml") or Path(suite).is_file()):
        lookup(suite, dict.fromkeys([*BUILT_IN, *(entry.result.suite.name for entry in entries)]), "suite")
        return []
    loaded = load_suite(suite)
    hashes = {loaded.hash(), loaded.with_assets(Asset.as_first_released).hash()}
    return [entry for entry in entries if entry.result.suite.hash in hashes]


def _can_be_ranked(result: Result) -> bool:
    scores = (result.score, *result.tasks.values(), *result.summaries.values())
    numbers = [number for score in scores for number in (score.value, score.low, score.high)]
    return result.suite.whole and None not in numbers[:3] and all(abs(each or 0) < LARGEST_SCORE for each in numbers)


def _checkout_board(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / "benchmark" / "elkbench").is_dir() and (folder / "leaderboard").is_dir():
            return folder / "leaderboard"
    return None
