"""Taking a method through a track's cells, and turning what it predicted into a result."""

import hashlib
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from elkbench.errors import CellFailure
from elkbench.harness.process import WorkerProcess
from elkbench.progress import progress
from elkbench.results.model import CellResult, Description, Environment, Result, Score, Source, SuiteStamp
from elkbench.results.store import Predictions
from elkbench.tracks import TRACKS
from elkbench.tracks.base import Arrays, Cell, Measured, Measurement, Plan, Track, by_task

PACKAGES = ("elkbench", "torch", "numpy", "scikit-learn", "transformers", "peft")


@dataclass(frozen=True)
class Outcome:
    """What became of one cell: predictions and their measurement, or a failure."""

    cell: Cell
    seconds: float
    predictions: Arrays | None = None
    measurement: Measurement | None = None
    failure: CellFailure | None = None

    def record(self) -> CellResult:
        common = {"name": self.cell.name, "task": self.cell.task, "seconds": round(self.seconds, 3)}
        if self.measurement is None:
            assert self.failure
            return CellResult.model_validate(common | {"status": self.failure.status, "message": str(self.failure)})
        value = float(self.measurement.samples[0])
        return CellResult.model_validate(common | {"value": value, "details": self.measurement.details})


@dataclass(frozen=True)
class Run:
    result: Result
    predictions: Predictions
    sources: dict[str, bytes]


def run_cell(worker: WorkerProcess, cell: Cell, plan: Plan) -> Outcome:
    try:
        worker.begin(plan.suite.seed, plan.suite.cell_seconds)
        predictions = cell.predict(worker)
        return Outcome(cell, worker.seconds, predictions, cell.measure(predictions))
    except CellFailure as failure:
        return Outcome(cell, worker.seconds, failure=failure)
    finally:
        cell.release()


def run_cells(worker: WorkerProcess, cells: Sequence[Cell], plan: Plan, label: str) -> list[Outcome]:
    outcomes = []
    with progress(label, len(cells)) as advance:
        for cell in cells:
            outcomes.append(run_cell(worker, cell, plan))
            advance(1)
    return outcomes


def run_method(worker: WorkerProcess, description: Description, plan: Plan, *, whole: bool = True) -> Run:
    track = TRACKS[description.track]
    suite_hash, cells = plan.suite.hash(), track.cells(plan)
    outcomes = run_cells(worker, cells, plan, description.name)
    sources = worker.sources()
    revisions, devices = zip(*(cell.provenance() for cell in cells), strict=True)
    result = Result.model_validate(
        description.model_dump()
        | summarise(track, outcomes)
        | {
            "suite": SuiteStamp(
                name=plan.suite.name,
                version=plan.suite.version,
                hash=suite_hash,
                revisions={name: commit for each in revisions for name, commit in each.items()},
                whole=whole and not plan.tasks and not plan.practice,
            ),
            "source": Source(
                method=f"{worker.target}:{worker.class_name}",
                sha256={name: hashlib.sha256(content).hexdigest() for name, content in sources.items()},
            ),
            "environment": Environment(
                python=platform.python_version(),
                packages={name: version(name) for name in PACKAGES},
                device="+".join(sorted(set().union(*devices))) or "cpu",
                dtype=plan.hardware.dtype,
            ),
            "created": datetime.now(UTC).replace(microsecond=0),
        }
    )
    return Run(result, {each.cell.name: each.predictions for each in outcomes if each.predictions is not None}, sources)


def summarise(track: Track, outcomes: Sequence[Outcome]) -> dict[str, object]:
    """A result's scores. Nothing is averaged over what happened to finish: a failed cell voids all that it is in."""
    measured: Measured = [(each.cell, each.measurement) for each in outcomes if each.measurement]
    failed = {each.cell.task for each in outcomes if each.failure}
    tasks = {each.cell.task: Score() for each in outcomes}
    tasks |= {task: Score.of(track.task_score(own)) for task, own in by_task(measured).items() if task not in failed}
    headline, beside = (None, {}) if failed else track.headline(measured)
    cells = [each.record() for each in outcomes]
    if headline is None and not failed:
        message = "The ceiling is not above the floor, so there is no gap to recover. The model is not quirky."
        void = {"status": "no gap", "value": None, "message": message}
        cells = [cell.model_copy(update=void) if tasks[cell.task].value is None else cell for cell in cells]
    summaries = {name: Score.of(samples) for name, samples in beside.items()}
    return {"metric": track.metric, "score": Score.of(headline), "tasks": tasks, "summaries": summaries, "cells": cells}
