"""Copies of the driver's files on a node that does not share its disk."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from elkbench.common.storage import atomic, cache_folder, file_digest, json_digest
from elkbench.errors import InputError

PIECE_BYTES = 2**25

_copies: ContextVar[Mapping[str, Path] | None] = ContextVar("copies", default=None)


def shipped(path: str | Path) -> Path:
    """In a job: where one of its item's `files` is on this node."""
    return (_copies.get() or {}).get(str(Path(path)), Path(path))


@dataclass(frozen=True)
class Parcel:
    """A file or a folder of the driver's. A node keeps its copy in the cache, under a digest of the content."""

    origin: str
    names: tuple[str, ...]  # of its files, from the folder that holds it
    digest: str

    @staticmethod
    def of(origin: Path) -> "Parcel":
        if not origin.exists():
            raise InputError(f"{origin} does not exist.")
        inner = [file.relative_to(origin) for file in sorted(origin.rglob("*")) if file.is_file()]
        visible = [name for name in inner if not any(part.startswith(".") for part in name.parts)]
        names = tuple(str(origin.name / name) for name in visible) if origin.is_dir() else (origin.name,)
        return Parcel(str(origin), names, json_digest({name: file_digest(origin.parent / name) for name in names}))

    def pieces(self) -> Iterator[tuple[str, bytes]]:
        for name in self.names:
            with (Path(self.origin).parent / name).open("rb") as file:
                yield name, file.read(PIECE_BYTES)
                while piece := file.read(PIECE_BYTES):
                    yield name, piece

    @property
    def copy(self) -> Path:
        return cache_folder("shipped") / self.digest[:32] / Path(self.origin).name

    @contextmanager
    def arriving(self) -> Iterator[Path]:
        """On the node: a folder to write the pieces in."""
        try:
            with atomic(self.copy.parent) as draft:
                draft.mkdir()
                yield draft
        except OSError:
            if not self.copy.exists():  # else another worker of this node got there first
                raise


@contextmanager
def finding(parcels: list[Parcel]) -> Iterator[None]:
    token = _copies.set({parcel.origin: parcel.copy for parcel in parcels})
    try:
        yield
    finally:
        _copies.reset(token)
