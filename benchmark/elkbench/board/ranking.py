"""Results in tables. A table holds one suite hash, one set of revisions, one track and one access tier."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.board.pairing import leads
from elkbench.results.model import Result, Score
from elkbench.results.store import Entry
from elkbench.tracks import RECORDS

LEADING_SUITES = ("core", "mini")
KINDS = ("ranked", "control", "failed")


def suite_order(name: str) -> int:
    return LEADING_SUITES.index(name) if name in LEADING_SUITES else len(LEADING_SUITES)


def track_order() -> dict[str, int]:
    return {name: index for index, name in enumerate(RECORDS)}


def tier_order() -> dict[str, int]:
    tiers = dict.fromkeys(tier for record in RECORDS.values() for tier in record.tiers)
    return {tier: index for index, tier in enumerate(tiers)}


@dataclass(frozen=True)
class Row:
    result: Result
    note: str = ""  # "yours" or "this run"
    resamples: NDArray[np.float32] | None = field(default=None, compare=False)  # of the headline score
    folder: Path | None = None  # none for a run that is not recorded
    rank: int | None = None  # by score alone; none for a control, and for an entry that failed a rerun
    best_rank: int | None = None  # 1 + how many entries are clearly ahead
    worst_rank: int | None = None  # the table's length, less how many are clearly behind

    @property
    def entry(self) -> Entry:
        assert self.folder
        return Entry(self.folder, self.result)

    @property
    def kind(self) -> str:
        """One of `KINDS`."""
        return "failed" if self.result.failed_rerun else "control" if self.result.control else "ranked"

    @property
    def tied(self) -> bool:
        return self.best_rank != self.worst_rank

    @property
    def ranks(self) -> str:
        return f"{self.best_rank}–{self.worst_rank}" if self.tied else str(self.rank or "")

    @property
    def status(self) -> str:
        rerun = self.result.rerun
        if rerun is None:
            return "failed a rerun" if self.result.failed_rerun else "self-reported"
        return f"rerun on fresh {RECORDS[self.result.track].cells_are}" if rerun.fresh else "rerun"

    @property
    def origin(self) -> str:
        if not self.result.source.is_baseline:
            return "submission"
        return "ours" if self.result.control or self.result.name.startswith("elkbench-") else "published"

    @property
    def fresh_score(self) -> Score:
        verdict = self.result.rerun or self.result.failed_rerun
        return (verdict and verdict.fresh_score) or Score()

    def column(self, name: str) -> Score:
        return self.result.tasks.get(name) or self.result.summaries.get(name) or Score()

    def as_json(self) -> dict[str, Any]:
        fields = {"name", "description", "track", "access", "control", "metric", "score", "tasks", "summaries"}
        suite = self.result.suite
        return self.result.model_dump(
            mode="json", include=fields | {"unranked", "seeds", "settings", "author", "link", "rerun", "failed_rerun"}
        ) | {
            "suite": str(suite),
            "suite_hash": suite.hash,
            **{key: getattr(self, key) for key in ("rank", "best_rank", "worst_rank", "tied", "origin")},
        }


def comparable(result: Result) -> tuple[Any, ...]:
    """Equal for results that may be compared, and in the order in which they are shown."""
    suite = result.suite
    revisions = tuple(sorted(suite.revisions.items()))
    return suite_order(suite.name), suite.name, -suite.version, suite.hash, track_order()[result.track], revisions


def arrange(rows: Iterable[Row]) -> list[list[Row]]:
    """For each suite and track, a table for each access tier, then one of the controls, and one of failed reruns."""
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    tiers = tier_order()
    for row in rows:
        tier = row.result.access if row.kind == "ranked" else ""
        groups[*comparable(row.result), KINDS.index(row.kind), tiers.get(tier, len(tiers)), tier].append(row)
    return [_ranked(groups[key]) for key in sorted(groups)]


def _ranked(rows: list[Row]) -> list[Row]:
    rows = sorted(rows, key=lambda row: (-(row.result.score.value or 0), row.result.name))
    if rows[0].kind != "ranked":
        return rows
    values = np.array([row.result.score.value or 0 for row in rows]).round(12)  # sums in another order are equal
    higher = values[:, None] > values
    ahead = higher.copy()  # an entry whose resamples are damaged is placed by its score alone
    if paired := {index: row.resamples for index, row in enumerate(rows) if row.resamples is not None}:
        ahead[np.ix_(list(paired), list(paired))] &= leads(list(paired.values()))
    ranks = np.stack([1 + higher.sum(axis=0), 1 + ahead.sum(axis=0), len(rows) - ahead.sum(axis=1)], axis=1).tolist()
    return [
        replace(row, rank=rank, best_rank=best, worst_rank=worst)
        for row, (rank, best, worst) in zip(rows, ranks, strict=True)
    ]
