"""Taking a method through a track's cells, and turning what it predicted into a result."""

import platform
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from elkbench.common.baselines import baseline_folder
from elkbench.common.progress import progress, stderr
from elkbench.errors import CellFailure, redacted
from elkbench.results.model import CellResult, Environment, Result, Score, Source, SuiteStamp
from elkbench.results.resamples import Resamples, collect_resamples
from elkbench.results.store import Predictions
from elkbench.runner.cells import Attempt, CellOptions, attempt_cells
from elkbench.runner.journal import Journal, resumable
from elkbench.runner.packages import package_versions
from elkbench.runner.pools import LOCAL, Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.seeds import measure_seeds, split_seeds
from elkbench.runner.sources import source_digests, source_text
from elkbench.runner.track import Cell, Measured, Measurement, Plan, Track, by_task


@dataclass(frozen=True)
class Run:
    result: Result
    predictions: Predictions
    resamples: Resamples
    cells: Sequence[Cell]

    def rows(self) -> list[dict[str, Any]]:
        """The scored rows of each cell that has some, with the first seed's scores."""
        scored = [cell for cell in self.cells if cell.name in self.predictions]
        tables = {cell.name: cell.table(split_seeds(self.predictions[cell.name])[0]) for cell in scored}
        return [
            {"cell": name} | row for name, own in tables.items() if own is not None for row in own.to_dict("records")
        ]


@dataclass(frozen=True)
class Outcome:
    """An attempt, with its predictions measured."""

    cell: Cell
    attempt: Attempt
    measurement: Measurement | None
    failure: CellFailure | None = None

    @staticmethod
    def of(cell: Cell, attempt: Attempt) -> "Outcome":
        if attempt.predictions is None:
            return Outcome(cell, attempt, None, attempt.failure)
        try:
            return Outcome(cell, attempt, measure_seeds(cell, attempt.predictions))
        except CellFailure as failure:
            return Outcome(cell, attempt, None, failure)
        finally:
            cell.forget()

    def record(self) -> CellResult:
        common = {"name": self.cell.name, "task": self.cell.task, "seconds": round(self.attempt.seconds, 3)}
        if self.measurement is None:
            assert self.failure
            failed = {"status": self.failure.status, "message": redacted(str(self.failure))}
            return CellResult.model_validate(common | failed)
        value = float(self.measurement.samples[0])
        return CellResult.model_validate(common | {"value": value, "details": self.measurement.details})


def run_cells(
    worker: WorkerProcess, cells: Sequence[Cell], plan: Plan, label: str, engine: Engine = LOCAL
) -> list[Outcome]:
    """The cells' outcomes, in their order. Those that an interrupted run of a baseline finished are not redone."""
    options = CellOptions(plan.suite.seed, plan.suite.cell_seconds, plan.hardware.device, plan.seeds or 1)
    worker.describe()
    with resumable():
        journal = Journal(_dependencies(worker, cells, plan))
        outcomes = {cell.key: Outcome.of(cell, found) for cell in cells if (found := journal.recall(cell.key))}
        if outcomes:
            stderr.print(f"Resuming {label}: {len(outcomes)} of {len(cells)} cells are done.")

        def run(chosen: list[Cell], engine: Engine) -> None:
            with (
                progress(label, len(cells), len(cells) - len(chosen)) as advance,
                closing(attempt_cells(worker, chosen, options, engine)) as attempts,
            ):
                for number, attempt in attempts:
                    journal.keep(chosen[number].key, attempt)
                    outcomes[chosen[number].key] = Outcome.of(chosen[number], attempt)
                    advance(1)

        run([cell for cell in cells if cell.key not in outcomes], engine)
        if spoilt := _spoilt_by_others([outcomes[cell.key] for cell in cells]):
            run(spoilt, replace(engine, workers=1))
    return [outcomes[cell.key] for cell in cells]


def _dependencies(worker: WorkerProcess, cells: Sequence[Cell], plan: Plan) -> object:
    """All that a baseline's cells depend on. None for a user's method or settings: they may read anything."""
    target = worker.target
    if not target.module or target.settings or plan.debug:
        return None
    files = [path for folder in (baseline_folder(), Path(__file__).parents[1]) for path in folder.rglob("*.*")]
    code = {str(path): path.stat().st_mtime_ns for path in files if "__pycache__" not in path.parts}
    inputs = [plan.suite_hash, plan.practice, plan.seeds, asdict(plan.hardware), _revisions(cells)]
    return [target.module, target.class_name, code, package_versions(), inputs]


def _spoilt_by_others(outcomes: Sequence[Outcome]) -> list[Cell]:
    """Cells that were killed from outside, ran out of memory beside others, or shared a scratch file with them."""
    attempts = [each.attempt for each in outcomes]
    in_parallel = len({each.worker for each in attempts}) > 1
    uses = {(path, each.worker) for each in attempts for path in each.opened.changed}
    workers_by_file = Counter(path for path, _ in uses)
    return [
        outcome.cell
        for outcome, each in zip(outcomes, attempts, strict=True)
        if each.killed
        or (in_parallel and each.failure and each.failure.status == "out of memory")
        or any(workers_by_file[path] > 1 for path in each.opened.changed)
    ]


def _revisions(cells: Sequence[Cell]) -> dict[str, str]:
    return {name: commit for cell in cells for name, commit in cell.revisions().items()}


def run_method(worker: WorkerProcess, track: Track, plan: Plan, *, whole: bool = True, engine: Engine = LOCAL) -> Run:
    """Score the worker's method on its track. `whole` is false if the plan's suite is not the one that it names."""
    description = worker.describe()
    cells = track.cells(plan)
    outcomes = run_cells(worker, cells, replace(plan, seeds=track.seeds(plan)), description.name, engine)
    scores, resamples = summarise(track, outcomes)
    opened = worker.opened.sources.union(*(each.attempt.opened.sources for each in outcomes))
    modules = {module for each in outcomes for module in each.attempt.opened.modules}
    method = f"{worker.target}:{worker.class_name}".removesuffix(":")
    source = {"method": method, "sha256": source_digests(worker.target, opened)}
    code = "" if worker.target.module else source_text(worker.target, source["sha256"])
    enough_seeds = track.seeds(plan) >= track.seeds(replace(plan, seeds=None))
    result = Result.model_validate(
        description.model_dump()
        | scores
        | {
            "suite": SuiteStamp(
                name=plan.suite.name,
                version=plan.suite.version,
                hash=plan.suite_hash,
                revisions=_revisions(cells),
                whole=whole and not plan.tasks and not plan.practice and enough_seeds,
            ),
            "settings": worker.target.settings,
            "source": Source.parse(source, "The method's source"),
            "environment": Environment(
                python=platform.python_version(),
                packages=package_versions(code, modules),
                device="+".join(sorted({device for each in outcomes for device in each.attempt.devices})),
                dtype=plan.hardware.dtype,
            ),
            "created": datetime.now(UTC).replace(microsecond=0),
        }
    )
    predictions = {each.cell.name: found for each in outcomes if (found := each.attempt.predictions) is not None}
    return Run(result, predictions, resamples, cells)


def summarise(track: Track, outcomes: Sequence[Outcome]) -> tuple[dict[str, object], Resamples]:
    """A result's scores. Nothing is averaged over what happened to finish: a failed cell voids all that it is in."""
    measured: Measured = [(each.cell, each.measurement) for each in outcomes if each.measurement]
    failed = {each.cell.task for each in outcomes if each.failure}
    columns = {task: track.task_score(own) for task, own in by_task(measured).items() if task not in failed}
    tasks = {task: Score.of(columns.get(task)) for task in dict.fromkeys(each.cell.task for each in outcomes)}
    headline, beside = (None, {}) if failed else track.headline(measured)
    cells = [each.record() for each in outcomes]
    if headline is None and not failed:
        status, message = track.no_score
        void = {"status": status, "value": None, "message": message}
        cells = [cell.model_copy(update=void) if tasks[cell.task].value is None else cell for cell in cells]
    summaries = {name: Score.of(samples) for name, samples in beside.items()}
    scores: dict[str, object] = {
        "metric": track.metric_of([each.cell for each in outcomes]),
        "score": Score.of(headline),
        "tasks": tasks,
        "summaries": summaries,
    }
    scores["seeds"] = max((len(each.details.get("by_seed", [0])) for _, each in measured), default=1)
    scores["unranked"] = {} if failed else _unranked(track, measured)
    return {**scores, "cells": cells}, collect_resamples(headline, {**beside, **columns})


def _unranked(track: Track, measured: Measured) -> dict[str, Score]:
    """The other figures that every cell has, each pooled as the score is."""
    names = [name for name in measured[0][1].unranked if all(name in each.unranked for _, each in measured)]
    return {
        name: Score.of(
            track.headline([(cell, replace(each, samples=each.unranked[name])) for cell, each in measured])[0]
        )
        for name in names
    }
