"""Scoring an entry again from its stored predictions, with no model and none of its code."""

import hashlib
import math
from typing import Any

from elkbench.errors import CellFailure, InputError
from elkbench.harness.engine import Outcome, summarise
from elkbench.results.model import Result
from elkbench.results.store import Entry
from elkbench.suites.model import Suite
from elkbench.tracks import TRACKS
from elkbench.tracks.base import Plan


def find_faults(entry: Entry, suite: Suite) -> list[str]:
    """How an entry differs from what its predictions, source and suite say. Empty for a sound one."""
    recorded = entry.result
    if recorded.suite.hash != suite.hash() or recorded.track not in TRACKS:
        return [f"its suite hash is not that of {suite.name} v{suite.version}"]
    faults = [
        f"its source file {name} is missing or has been edited"
        for name, digest in (() if recorded.source.is_baseline else recorded.source.sha256.items())
        if not (file := entry.folder / "source" / name).is_file()
        or hashlib.sha256(file.read_bytes()).hexdigest() != digest
    ]
    track, seconds = TRACKS[recorded.track], {cell.name: cell.seconds for cell in recorded.cells}
    cells = track.cells(Plan(suite))
    try:
        predictions = entry.predictions()
        outcomes = [
            Outcome(cell, seconds[cell.name], measurement=cell.measure(predictions[cell.name])) for cell in cells
        ]
        rescored = Result.model_validate(recorded.model_dump() | summarise(track, outcomes))
    except (InputError, CellFailure, KeyError, IndexError, ValueError, TypeError) as error:
        return [*faults, f"its predictions cannot be scored: {error}"]
    before, after = recorded.model_dump(), rescored.model_dump()
    return faults + [f"its {key} and its predictions disagree" for key in before if not _same(before[key], after[key])]


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return math.isclose(a, b, abs_tol=1e-9) if isinstance(a, float) and isinstance(b, float) else bool(a == b)
