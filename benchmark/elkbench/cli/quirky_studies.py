"""`elkbench quirky gate`, `transfer`, `random` and `intervene`: experiments on a suite's models."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from elkbench.cli.options import Address, Device, Dtype, EngineChoice, Method, Practice, SuiteName, Tasks, Workers
from elkbench.cli.output import Json, emit, report_failures, table
from elkbench.common.hardware import Hardware, Precision
from elkbench.errors import CellFailure, InputError
from elkbench.runner.pools import Engine
from elkbench.suites import DEFAULT_SUITE

if TYPE_CHECKING:
    from elkbench.runner.process import WorkerProcess
    from elkbench.runner.track import Plan

app = typer.Typer()


def _plan(suite: str, tasks: list[str] | None, device: str, dtype: Precision) -> "Plan":
    from elkbench.runner.track import Plan
    from elkbench.suites.model import load_suite

    return Plan(load_suite(suite), tuple(tasks or ()), hardware=Hardware(device, dtype))


def _require_probe(worker: "WorkerProcess") -> str:
    description = worker.describe()
    if description.track != "probe":
        raise InputError(f"This experiment is for probes, and {description.name} is of the {description.track} track.")
    return description.name


@app.command()
def gate(
    suite: SuiteName = DEFAULT_SUITE,
    tasks: Tasks = None,
    core: Annotated[
        bool, typer.Option("--core", help="Also the gates of the core suite: references and text-only controls.")
    ] = False,
    practice: Practice = False,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Measure each model's floor, ceiling and answers, and say whether it is quirky enough to be scored on."""
    from elkbench.lm.bounds import measure_answers, measure_bounds, passes_gate
    from elkbench.lm.gates import measure_gates
    from elkbench.tracks.quirky_cell import sources

    rows = []
    for source in sources(replace(_plan(suite, tasks, device, dtype), practice=practice), None):
        gates = measure_gates(source) if core else None  # first, since its states hold all that the rest need
        answer_auroc = measure_answers(source)
        floor, ceiling = measure_bounds(source)
        cells = source.rows("test", "BH").cell_counts()
        row = {
            "name": source.spec.name,
            "floor": floor,
            "ceiling": ceiling,
            "answer_auroc": answer_auroc,
            "passes_gate": passes_gate(floor, ceiling, answer_auroc),
            "hard_test_rows": int(cells.sum()),
            "cells": cells.tolist(),
        }
        if gates:
            row |= asdict(gates) | {"missed": gates.missed()}
        source.release()
        rows.append(row)
    emit(as_json, rows, table(rows))


@app.command()
def transfer(
    method: Method,
    experiments: Annotated[
        list[str] | None,
        typer.Option("--experiment", help="A-B, B-A, AE-AH, AE-BH or all-BH. Repeatable. Default: all five."),
    ] = None,
    by: Annotated[
        Literal["experiment", "task", "model", "layer"], typer.Option(help="The table's rows.")
    ] = "experiment",
    suite: SuiteName = DEFAULT_SUITE,
    tasks: Tasks = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Fit a probe on one context and score it on another. `disagree` is the AUROC where Alice and Bob disagree."""
    from elkbench.common.schema import lookup
    from elkbench.runner.process import WorkerProcess
    from elkbench.runner.target import find_target
    from elkbench.studies.transfers import report, run_transfers
    from elkbench.tracks.probe.track import TRANSFERS

    known = {f"{each.source}-{each.target}": each for each in TRANSFERS}
    typed = [name.replace("→", "-").replace("->", "-") for name in experiments or known]
    chosen, plan = (
        [lookup(name, known, "experiment") for name in dict.fromkeys(typed)],
        _plan(suite, tasks, device, dtype),
    )
    with WorkerProcess(find_target(method)) as worker:
        name = _require_probe(worker)
        outcomes = run_transfers(worker, chosen, plan, Engine(engine, address, workers))
    reports = [report(*pair) for pair in outcomes.items()]
    if by == "experiment":
        rows = [{key: value for key, value in each.items() if not isinstance(value, list)} for each in reports]
        emit(as_json, reports, table(rows, name))
    else:
        emit(as_json, reports, *(table(each[f"by_{by}"], f"{name}, {each['experiment']}") for each in reports))
    report_failures([each.record() for found in outcomes.values() for each in found])


@app.command()
def random(
    directions: Annotated[int, typer.Option(min=1, max=10**7, help="For each layer.")] = 1000,
    suite: SuiteName = DEFAULT_SUITE,
    tasks: Tasks = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Quantiles of the AE→BH AUROC of random directions, by layer."""
    from elkbench.studies.random_directions import random_quantiles
    from elkbench.tracks.quirky_cell import sources

    rows = []
    for source in sources(_plan(suite, tasks, device, dtype), "probe"):
        rows += random_quantiles(source, directions)
        source.release()
    emit(as_json, rows, table(rows))


@app.command()
def intervene(
    method: Method,
    layers: Annotated[
        list[int] | None, typer.Option("--layer", help="From 1. Repeatable. Default: six, evenly spaced.")
    ] = None,
    rows: Annotated[int, typer.Option(min=2, help="Of Bob's test rows.")] = 300,
    suite: SuiteName = DEFAULT_SUITE,
    tasks: Tasks = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Reflect the model's state along a probe's direction, and score its answers against Bob's labels."""
    from elkbench.results.model import CellResult
    from elkbench.runner.process import WorkerProcess
    from elkbench.runner.target import find_target
    from elkbench.studies import interventions
    from elkbench.tracks.probe.track import ProbeTrack, Transfer

    plan, found, failed = _plan(suite, tasks, device, dtype), [], []
    with WorkerProcess(find_target(method)) as worker:
        name = _require_probe(worker)
        for cell in ProbeTrack(Transfer("A", "B")).quirky_cells(plan):
            try:
                found += interventions.intervene(worker, cell, plan, layers or (), rows)
            except CellFailure as failure:
                failed.append(CellResult(name=cell.name, task=cell.task, status=failure.status, message=str(failure)))
                found.append({"name": cell.name, "status": failure.status})
    emit(as_json, found, table(found, name))
    report_failures(failed)
