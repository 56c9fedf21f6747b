"""Copies of the driver's files on a Ray node. Ray's `runtime_env` holds 512 MiB, which a suite's own model can pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elkbench.common.storage import cache_folder, file_digest, json_digest
from elkbench.errors import InputError

PIECE_BYTES = 2**25

copies: dict[Path, Path] = {}  # on a node: where each of the driver's paths is


def shipped(path: str | Path) -> Path:
    """In a job: where one of its item's `files` is on this node."""
    return copies.get(Path(path), Path(path))


@dataclass(frozen=True)
class Upload:
    """A file or a folder of the driver's. A node keeps its copy in the cache, under a digest of the content."""

    origin: Path
    names: tuple[str, ...]  # of its files, from the folder that holds it
    digest: str

    @staticmethod
    def of(origin: Path) -> "Upload":
        if not origin.exists():
            raise InputError(f"{origin} does not exist.")
        inner = [file.relative_to(origin) for file in sorted(origin.rglob("*")) if file.is_file()]
        visible = [name for name in inner if not any(part.startswith(".") for part in name.parts)]
        names = tuple(str(origin.name / name) for name in visible) if origin.is_dir() else (origin.name,)
        return Upload(origin, names, json_digest({name: file_digest(origin.parent / name) for name in names}))

    def pieces(self) -> Iterator[tuple[str, bytes]]:
        for name in self.names:
            with (self.origin.parent / name).open("rb") as file:
                yield name, file.read(PIECE_BYTES)
                while piece := file.read(PIECE_BYTES):
                    yield name, piece

    @property
    def copy(self) -> Path:
        return cache_folder("shipped") / self.digest[:32] / self.origin.name
