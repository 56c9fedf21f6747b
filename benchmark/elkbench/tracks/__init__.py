"""The tracks. Each is one folder, whose `record.py` tells the rest of elkbench all that it needs to know.

Another package adds a track with an entry point in the group `elkbench.tracks` that names its record.
"""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from elkbench.runner.track import Track
    from elkbench.tracks.record import TrackRecord

BUILT_IN = ("probe", "detector", "extractor")  # in the board's order
T = TypeVar("T")


@cache
def _outside() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {each.name: each.value for each in entry_points(group="elkbench.tracks") if each.name not in BUILT_IN}


class _ByTrack(Mapping[str, T]):
    """Imports a track only when it is asked for, since a worker imports this package and the board needs no torch."""

    def __init__(self, load: Callable[[str], T]) -> None:
        self._load = load

    def __getitem__(self, name: str) -> T:
        return self._load(name)

    def __iter__(self) -> Iterator[str]:
        return iter([*BUILT_IN, *sorted(_outside())])

    def __len__(self) -> int:
        return len(BUILT_IN) + len(_outside())


def _record(name: str) -> "TrackRecord":
    record: TrackRecord = pkgutil.resolve_name(
        f"{__name__}.{name}.record:RECORD" if name in BUILT_IN else _outside()[name]
    )
    return record


RECORDS: Mapping[str, "TrackRecord"] = _ByTrack(_record)
TRACKS: Mapping[str, "Track"] = _ByTrack(lambda name: pkgutil.resolve_name(RECORDS[name].scoring)())
