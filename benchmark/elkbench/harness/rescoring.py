"""Scoring entries again from their stored predictions, with no model and none of their code."""

import hashlib
import math
from typing import Any

from elkbench.errors import CellFailure, InputError
from elkbench.harness.engine import Outcome, summarise
from elkbench.results.model import Result, Score
from elkbench.results.store import Entry
from elkbench.suites.model import Suite
from elkbench.tracks import TRACKS
from elkbench.tracks.base import Measured, Plan, by_task


def _measure(entry: Entry, suite: Suite) -> Measured:
    if entry.result.suite.hash != suite.hash() or entry.result.track not in TRACKS:
        raise InputError(f"the suite hash of {entry.result.name} is not that of {suite.name} v{suite.version}")
    cells = TRACKS[entry.result.track].cells(Plan(suite))
    try:
        predictions = entry.predictions()
        return [(cell, cell.measure(predictions[cell.name])) for cell in cells]
    except (InputError, CellFailure, KeyError, IndexError, ValueError, TypeError) as error:
        raise InputError(f"the predictions of {entry.result.name} cannot be scored: {error}") from None


def find_faults(entry: Entry, suite: Suite) -> list[str]:
    """How an entry differs from what its predictions, source and suite say. Empty for a sound one."""
    recorded, faults = entry.result, []
    for name, digest in () if recorded.source.is_baseline else recorded.source.sha256.items():
        file = entry.folder / "source" / name
        if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            faults.append(f"its source file {name} is missing or has been edited")
    seconds = {cell.name: cell.seconds for cell in recorded.cells}
    try:
        outcomes = [
            Outcome(cell, seconds.get(cell.name, 0), measurement=found) for cell, found in _measure(entry, suite)
        ]
        before = recorded.model_dump()
        after = Result.parse(before | summarise(TRACKS[recorded.track], outcomes), "its rescored result").model_dump()
    except InputError as error:
        return [*faults, str(error)]
    return faults + [f"its {key} and its predictions disagree" for key in before if not _same(before[key], after[key])]


def paired_difference(first: Entry, second: Entry, suite: Suite) -> dict[str, Score]:
    """The first's score less the second's on the same resamples: `overall`, and for each task."""
    if (first.result.suite, first.result.track) != (second.result.suite, second.result.track):
        raise InputError(
            f"{first.result.name} and {second.result.name} are not of the same suite, revisions and track."
        )
    track, a, b = TRACKS[first.result.track], _measure(first, suite), _measure(second, suite)
    pairs = {"overall": (track.headline(a)[0], track.headline(b)[0])}
    pairs |= {task: (track.task_score(own), track.task_score(by_task(b)[task])) for task, own in by_task(a).items()}
    return {name: Score.of(None if x is None or y is None else x - y) for name, (x, y) in pairs.items()}


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return math.isclose(a, b, abs_tol=1e-9) if isinstance(a, float) and isinstance(b, float) else bool(a == b)
