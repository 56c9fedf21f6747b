"""A section is one track of one suite: its tiers' tables, its controls, and the published figures beside them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from elkbench.board.ranking import Row, comparable
from elkbench.board.rungs import references, tasks_by_rung
from elkbench.board.text import plain
from elkbench.common.storage import json_digest
from elkbench.results.model import Result
from elkbench.tracks import RECORDS
from elkbench.tracks.record import Published, TrackRecord

SUITES_WITH_PUBLISHED = ("core", "mini", "paper")
MOST_TASKS_BESIDE_RUNGS = 6
REFERENCE_TITLE = "the mark to reach: a fit given the withheld labels"


@dataclass(frozen=True)
class Section:
    tables: Sequence[Sequence[Row]]
    every_task: bool = False

    @cached_property
    def rows(self) -> list[Row]:
        return [row for table in self.tables for row in table]

    @cached_property
    def typical(self) -> Result:
        """A result with the usual metric, tasks and references, so that one edited entry cannot change them."""
        results = [row.result for row in self.rows]
        shapes = [(each.metric, *each.summaries, *each.tasks, *references(each).values()) for each in results]
        return self.rows[shapes.index(Counter(shapes).most_common(1)[0][0])].result

    @property
    def suite(self) -> str:
        stamp = self.typical.suite
        return plain(f"{stamp}, revisions {json_digest(stamp.revisions)[:6]}" if stamp.revisions else str(stamp))

    @property
    def track(self) -> str:
        return self.typical.track

    @property
    def record(self) -> TrackRecord:
        return RECORDS[self.track]

    @property
    def metric(self) -> str:
        return plain(self.typical.metric)

    @property
    def digits(self) -> int:
        return self.record.digits

    @cached_property
    def rungs(self) -> dict[str, list[str]]:
        return tasks_by_rung(self.typical)

    @cached_property
    def reference(self) -> dict[str, float]:
        """The privileged reference's scores, by column and for `OVERALL`."""
        return references(self.typical)

    @cached_property
    def headings(self) -> dict[str, str]:
        """Each summary and task, with its heading."""
        outside = {cell.task for cell in self.typical.cells if cell.details.get("headline") is False}
        if outside == set(self.typical.tasks):  # where none would count, all do
            outside = set()
        names = [name for name in (*self.typical.summaries, *self.typical.tasks) if name not in self.record.unlisted]
        return {name: plain(name) + " (not in the score)" * (name in outside) for name in names}

    @cached_property
    def columns(self) -> dict[str, str]:
        """Those that a table shows. Rungs stand for their tasks, where those are too many to read."""
        if self.every_task or not self.rungs or len(self.typical.tasks) <= MOST_TASKS_BESIDE_RUNGS:
            return self.headings
        return {name: heading for name, heading in self.headings.items() if name in self.typical.summaries}

    @cached_property
    def has_fresh_scores(self) -> bool:
        return any(row.fresh_score.value is not None for row in self.rows)

    @cached_property
    def ranked(self) -> list[Sequence[Row]]:
        return [table for table in self.tables if table[0].kind == "ranked"]

    @cached_property
    def best_control(self) -> Row | None:
        return next((table[0] for table in self.tables if table[0].kind == "control"), None)

    @cached_property
    def published(self) -> Published | None:
        suite, tiers = self.typical.suite.name, {table[0].result.access for table in self.ranked}
        return self.record.published(suite, tiers) if suite in SUITES_WITH_PUBLISHED else None


def sections_of(tables: Sequence[Sequence[Row]], *, every_task: bool = False) -> list[Section]:
    return [Section(list(own), every_task) for _, own in groupby(tables, lambda table: comparable(table[0].result))]


def table_title(table: Sequence[Row]) -> str:
    titles = {"control": "controls, not ranked", "failed": "failed a rerun, not ranked"}
    return titles.get(table[0].kind, f"{table[0].result.access} access")
