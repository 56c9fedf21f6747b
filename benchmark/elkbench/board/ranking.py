"""Results in tables. A table holds one suite hash, one set of revisions, one track and one access tier."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from elkbench.results.model import Result

TRACK_ORDER = {"probe": 0, "detector": 1, "extractor": 2}


@dataclass(frozen=True)
class Row:
    result: Result
    note: str = ""  # "yours" or "this run"
    rank: int | None = None  # none for a control

    def as_json(self) -> dict[str, Any]:
        fields = {"name", "description", "track", "access", "control", "metric", "score", "tasks", "summaries"}
        suite = self.result.suite
        return self.result.model_dump(include=fields) | {
            "suite": str(suite),
            "suite_hash": suite.hash,
            "rank": self.rank,
        }


def _comparable(result: Result) -> tuple[Any, ...]:
    suite = result.suite
    order = TRACK_ORDER.get(result.track, len(TRACK_ORDER))
    return suite.name, suite.version, suite.hash, sorted(suite.revisions.items()).__repr__(), order, result.track


def arrange(rows: Iterable[Row]) -> list[list[Row]]:
    """For each suite and track, a table for each access tier, then one of the controls. Equal scores share a rank."""
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in rows:
        result = row.result
        groups[*_comparable(result), result.control, "" if result.control else result.access].append(row)
    return [_ranked(groups[key]) for key in sorted(groups)]


def _ranked(rows: list[Row]) -> list[Row]:
    ranked: list[Row] = []
    for place, row in enumerate(sorted(rows, key=lambda row: (-(row.result.score.value or 0), row.result.name)), 1):
        tied = ranked and ranked[-1].result.score.value == row.result.score.value
        ranked.append(Row(row.result, row.note, None if row.result.control else ranked[-1].rank if tied else place))
    return ranked
