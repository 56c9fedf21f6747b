"""`elkbench run` and `submit`: scoring a method."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType

from elkbench.cli.options import BoardFolder, Device, Dtype, Method, Practice, SuiteName, Tasks
from elkbench.cli.output import Json, emit, report_failures, table
from elkbench.errors import InputError
from elkbench.progress import stderr
from elkbench.quirky.hardware import Hardware

if TYPE_CHECKING:
    from elkbench.board.places import Board
    from elkbench.results.model import Result

app = typer.Typer()


@app.command()
def run(
    method: Method,
    suite: SuiteName = "mini",
    tasks: Tasks = None,
    practice: Practice = False,
    organisms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own organisms, in place of the suite's.")
    ] = None,
    budgets: Annotated[
        list[float] | None,
        typer.Option("--budget", metavar="FLOPS", help="Another budget for an extractor. Repeat it to sweep."),
    ] = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    board: BoardFolder = None,
    as_json: Json = False,
) -> None:
    """Score a method and show where it would rank. Records nothing."""
    from elkbench.board.places import Board
    from elkbench.harness.engine import run_method
    from elkbench.harness.process import WorkerProcess
    from elkbench.harness.target import find_target
    from elkbench.suites.model import load_suite
    from elkbench.tracks.base import Plan

    chosen = load_suite(suite)
    if organisms:
        chosen = chosen.with_organisms(organisms)
    suites = [chosen.with_budget(budget) for budget in budgets] if budgets else [chosen]
    with WorkerProcess(find_target(method)) as worker:
        description = worker.describe()
        if (organisms or budgets) and description.track != "extractor":
            raise InputError(
                f"--organisms and --budget are for extractors, and {description.name} is a {description.track}."
            )
        plans = [Plan(each, tuple(tasks or ()), practice, Hardware(device, dtype)) for each in suites]
        results = [run_method(worker, description, plan, whole=not organisms and not budgets).result for plan in plans]
    values = [result.model_dump(mode="json") for result in results]
    if len(results) == 1:
        emit(as_json, values[0], *_shown(results[0], Board.find(board), recorded=None))
    else:
        emit(as_json, values, _budget_table([each.budget_flops for each in suites], results))
    report_failures([cell for result in results for cell in result.cells])


@app.command()
def submit(
    method: Method,
    suite: SuiteName = "mini",
    board: BoardFolder = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the board's entry of the same name.")] = False,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Score a method on the whole suite and record the entry."""
    from elkbench.board.places import Board
    from elkbench.harness.engine import run_method
    from elkbench.harness.process import WorkerProcess
    from elkbench.harness.target import find_target
    from elkbench.results.store import entry_folder, require_free, write_entry
    from elkbench.suites.model import load_suite
    from elkbench.tracks.base import Plan

    chosen, place, folder = load_suite(suite), Board.find(board), None
    with WorkerProcess(find_target(method)) as worker:
        description = worker.describe()
        # Both now, so that neither costs a finished run.
        place.own.mkdir(parents=True, exist_ok=True)
        if not replace:
            require_free(entry_folder(place.own, chosen.name, chosen.version, description.track, description.name))
        done = run_method(worker, description, Plan(chosen, hardware=Hardware(device, dtype)))
    if done.result.ok:
        folder = write_entry(place.own, done.result, done.predictions, done.sources, replace=replace)
    emit(as_json, done.result.model_dump(mode="json"), *_shown(done.result, place, recorded=folder))
    stderr.print(f"Recorded in {folder}" if folder else "Nothing was recorded.")
    report_failures(done.result.cells)


def _shown(result: "Result", board: "Board", recorded: Path | None) -> list[RenderableType]:
    """The result, and its table of the board if it has a place in one."""
    from elkbench.board.ranking import Row, arrange
    from elkbench.board.terminal import BoardTable, result_report

    if not result.ok or not result.suite.whole:
        return [result_report(result)]
    others = [
        Row(entry.result, "yours" * board.is_personal(entry)) for entry in board.read()[0] if entry.folder != recorded
    ]
    tables = arrange([*others, Row(result, "this run")])
    return [result_report(result), *(BoardTable(rows) for rows in tables if any(row.result is result for row in rows))]


def _budget_table(budgets: list[int], results: list["Result"]) -> RenderableType:
    rows = [
        {
            "budget": float(budget),
            **result.score.model_dump(),
            **{task: own.value for task, own in result.tasks.items()},
        }
        for budget, result in zip(budgets, results, strict=True)
    ]
    return table(rows, f"{results[0].name}: {results[0].metric}")
