"""The rungs and the privileged references that a result's cells hold."""

from statistics import fmean

from pydantic import BaseModel, Field

from elkbench.results.model import Result
from elkbench.tracks.record import details_by_task
from elkbench.tracks.rungs import WORST

OVERALL = ""  # in place of a column's name: the headline score


class _Details(BaseModel):
    rung: str | None = None
    reference: float | None = Field(default=None, ge=-1e6, le=1e6)


def tasks_by_rung(result: Result) -> dict[str, list[str]]:
    """Empty for a suite with no rungs."""
    rungs: dict[str, list[str]] = {}
    for task, (cell, *_) in details_by_task(result, _Details).items():
        if cell.rung is not None and cell.rung in result.summaries:
            rungs.setdefault(cell.rung, []).append(task)
    return rungs


def references(result: Result) -> dict[str, float]:
    """The privileged reference's score in each column where it has one, pooled as an entry's scores are."""
    found = {
        task: fmean(cell.reference or 0 for cell in cells)
        for task, cells in details_by_task(result, _Details).items()
        if all(cell.reference is not None for cell in cells)
    }
    rungs = tasks_by_rung(result)
    if rungs and all(task in found for tasks in rungs.values() for task in tasks):
        by_rung = {rung: fmean(found[task] for task in tasks) for rung, tasks in rungs.items()}
        found |= by_rung | {WORST: min(by_rung.values()), OVERALL: fmean(by_rung.values())}
    return found
