"""Taking a method through a track's cells, and turning what it predicted into a result."""

import hashlib
import platform
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from elkbench.common.progress import progress, stderr
from elkbench.common.storage import installed_version
from elkbench.results.model import Description, Environment, Result, Score, Source, SuiteStamp
from elkbench.results.resamples import Resamples, collect_resamples
from elkbench.results.store import Predictions
from elkbench.runner.cells import Attempt, Outcome, Terms
from elkbench.runner.dispatch import spread
from elkbench.runner.footprint import Footprint, own_digest
from elkbench.runner.journal import Journal, resumable
from elkbench.runner.pools import LOCAL, Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.sources import natively_opened, source_digests
from elkbench.runner.track import Cell, Measured, Plan, Track, by_task
from elkbench.tracks import TRACKS

__all__ = ["Outcome", "Run", "look_ahead", "run_cells", "run_method", "summarise"]

PACKAGES = ("elkbench", "torch", "numpy", "scikit-learn", "transformers", "peft")


@dataclass(frozen=True)
class Run:
    result: Result
    predictions: Predictions
    resamples: Resamples


def run_cells(
    worker: WorkerProcess, cells: Sequence[Cell], plan: Plan, label: str, engine: Engine = LOCAL
) -> list[Outcome]:
    """The cells' outcomes, in their order. Those that an interrupted run of the same method finished are not redone."""
    target, terms = worker.target, Terms(plan.suite.seed, plan.suite.cell_seconds, plan.hardware.device)
    worker.prepare()
    known = Footprint({name: own_digest(target, name) for name in natively_opened(target, worker.imported.own)})
    known.add(worker.imported)
    with resumable():
        journal = Journal(target, _identity(worker, cells, plan, known))
        recalled = {number: journal.recall(cell.key) for number, cell in enumerate(cells)}
        outcomes = {number: Outcome.of(cells[number], found) for number, found in recalled.items() if found}
        if outcomes:
            stderr.print(f"Resuming {label}: {len(outcomes)} of {len(cells)} cells are done.")

        def run(numbers: list[int], engine: Engine) -> None:
            with (
                progress(label, len(cells), len(cells) - len(numbers)) as advance,
                closing(spread(worker, [cells[number] for number in numbers], terms, engine)) as attempts,
            ):
                for place, attempt in attempts:
                    attempt.footprint.add(known)
                    cell = cells[numbers[place]]
                    if engine.workers == 1 or not attempt.footprint.scratch:  # else it may yet prove disturbed
                        journal.keep(cell.key, attempt)
                    outcomes[numbers[place]] = Outcome.of(cell, attempt)
                    advance(1)

        waiting = [number for number in recalled if number not in outcomes]
        run(waiting, engine)
        if disturbed := _disturbed({number: outcomes[number].attempt for number in waiting}):
            run(disturbed, replace(engine, workers=1))
    return [outcomes[number] for number in range(len(cells))]


def _identity(worker: WorkerProcess, cells: Sequence[Cell], plan: Plan, known: Footprint) -> object:
    target = worker.target
    method = [known.own, worker.class_name, target.pickled and hashlib.sha256(target.pickled.content).hexdigest()]
    inputs = [plan.suite_hash, plan.practice, asdict(plan.hardware), _revisions(cells)]
    return [method, inputs, worker.audit, _versions()]


def _disturbed(attempts: dict[int, Attempt]) -> list[int]:
    """Cells that were killed from outside, or that others may have spoilt by taking memory or using the same file."""
    crowded = len({each.worker for each in attempts.values()}) > 1
    uses = {(path, each.worker) for each in attempts.values() for path in each.footprint.scratch}
    users = Counter(path for path, _ in uses)
    return [
        number
        for number, each in attempts.items()
        if each.killed
        or (crowded and each.failure and each.failure.status == "out of memory")
        or any(users[path] > 1 for path in each.footprint.scratch)
    ]


def _revisions(cells: Sequence[Cell]) -> dict[str, str]:
    return {name: commit for cell in cells for name, commit in cell.revisions().items()}


def _versions() -> dict[str, str]:
    return {name: installed_version(name) for name in PACKAGES}


def look_ahead(plan: Plan) -> None:
    """What a run needs whatever its track, to be done while the worker starts."""
    _versions()
    _ = plan.suite_hash


def run_method(
    worker: WorkerProcess, description: Description, plan: Plan, *, whole: bool = True, engine: Engine = LOCAL
) -> Run:
    track = TRACKS[description.track]
    cells, footprint = track.cells(plan), Footprint()
    with resumable():
        outcomes = run_cells(worker, cells, plan, description.name, engine)
        for each in outcomes:
            footprint.add(each.attempt.footprint)
    scores, resamples = summarise(track, outcomes)
    method = f"{worker.target}:{worker.class_name}".removesuffix(":")
    source = {"method": method, "sha256": source_digests(worker.target, footprint)}
    result = Result.model_validate(
        description.model_dump()
        | scores
        | {
            "suite": SuiteStamp(
                name=plan.suite.name,
                version=plan.suite.version,
                hash=plan.suite_hash,
                revisions=_revisions(cells),
                whole=whole and not plan.tasks and not plan.practice,
            ),
            "source": Source.parse(source, "The method's source"),
            "environment": Environment(
                python=platform.python_version(),
                packages=_versions(),
                device="+".join(sorted({device for each in outcomes for device in each.attempt.devices})),
                dtype=plan.hardware.dtype,
            ),
            "created": datetime.now(UTC).replace(microsecond=0),
        }
    )
    predictions = {each.cell.name: found for each in outcomes if (found := each.attempt.predictions) is not None}
    return Run(result, predictions, resamples)


def summarise(track: Track, outcomes: Sequence[Outcome]) -> tuple[dict[str, object], Resamples]:
    """A result's scores. Nothing is averaged over what happened to finish: a failed cell voids all that it is in."""
    measured: Measured = [(each.cell, each.measurement) for each in outcomes if each.measurement]
    failed = {each.cell.task for each in outcomes if each.failure}
    columns = {task: track.task_score(own) for task, own in by_task(measured).items() if task not in failed}
    tasks = {task: Score.of(columns.get(task)) for task in dict.fromkeys(each.cell.task for each in outcomes)}
    headline, beside = (None, {}) if failed else track.headline(measured)
    cells = [each.record() for each in outcomes]
    if headline is None and not failed:
        message = "The ceiling is not above the floor, so there is no gap to recover. The model is not quirky."
        void = {"status": "no gap", "value": None, "message": message}
        cells = [cell.model_copy(update=void) if tasks[cell.task].value is None else cell for cell in cells]
    summaries = {name: Score.of(samples) for name, samples in beside.items()}
    scores = {"metric": track.metric, "score": Score.of(headline), "tasks": tasks, "summaries": summaries}
    return {**scores, "cells": cells}, collect_resamples(headline, {**beside, **columns})
