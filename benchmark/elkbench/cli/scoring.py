"""`elkbench run` and `submit`: scoring a method."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType

from elkbench.cli.options import (
    Address,
    BoardFolder,
    Device,
    Dtype,
    EngineChoice,
    Method,
    Practice,
    Seeds,
    Settings,
    SuiteName,
    Tasks,
    Workers,
    parse_settings,
)
from elkbench.cli.output import Json, emit, report_failures, table
from elkbench.common.hardware import Hardware
from elkbench.common.progress import stderr
from elkbench.runner.pools import Engine
from elkbench.runner.target import find_target
from elkbench.suites import DEFAULT_SUITE

if TYPE_CHECKING:
    from elkbench.board.folders import Board
    from elkbench.results.model import Result
    from elkbench.runner.evaluate import Run

app = typer.Typer()


@app.command()
def run(
    method: Method,
    suite: SuiteName = DEFAULT_SUITE,
    tasks: Tasks = None,
    practice: Practice = False,
    organisms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own organisms, in place of the suite's.")
    ] = None,
    budgets: Annotated[
        list[float] | None,
        typer.Option("--budget", metavar="FLOPS", help="Another budget for an extractor. Repeat it to sweep."),
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run practice cells in this process, for breakpoints.")
    ] = False,
    seeds: Seeds = None,
    settings: Settings = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    board: BoardFolder = None,
    as_json: Json = False,
) -> None:
    """Score a method and show where it would rank. Records nothing."""
    from elkbench.api.scoring import RunOptions, try_method

    options = RunOptions(
        suite=suite,
        tasks=tuple(tasks or ()),
        practice=practice,
        organisms=organisms,
        budgets=tuple(budgets or ()),
        seeds=seeds,
        settings=parse_settings(settings),
        debug=debug,
        hardware=Hardware(device, dtype),
        engine=Engine(engine, address, workers),
    )
    runs = try_method(find_target(method), options)
    from elkbench.board.folders import Board

    results = [each.result for each in runs]
    values = [result.model_dump(mode="json") for result in results]
    if len(results) == 1:
        emit(as_json, values[0], *([] if as_json else _shown(runs[0], Board.find(board), recorded=None)))
    else:
        emit(as_json, values, _budget_table(options.budgets, results))
    report_failures([cell for result in results for cell in result.cells])


@app.command()
def submit(
    method: Method,
    suite: SuiteName = DEFAULT_SUITE,
    board: BoardFolder = None,
    author: Annotated[str, typer.Option(help="Who made it, as the board should say.")] = "",
    link: Annotated[str, typer.Option(metavar="URL", help="Its paper or repository.")] = "",
    description: Annotated[str, typer.Option(help="In place of the class's docstring.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Replace the board's entry of the same name.")] = False,
    seeds: Seeds = None,
    settings: Settings = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Score a method on the whole suite and record the entry."""
    from elkbench.api.scoring import RunOptions, submit_method
    from elkbench.board.folders import Board

    place = Board.find(board)
    given = {"author": author, "link": link, "description": description}
    credits = {key: value.strip() for key, value in given.items() if value.strip()}
    options = RunOptions(
        suite=suite,
        seeds=seeds,
        settings=parse_settings(settings),
        hardware=Hardware(device, dtype),
        engine=Engine(engine, address, workers),
    )
    done, folder = submit_method(find_target(method), options, place.own, credits, replace=replace)
    emit(as_json, done.result.model_dump(mode="json"), *([] if as_json else _shown(done, place, recorded=folder)))
    stderr.print(_next_step(done.result, folder) if folder else "Nothing was recorded.")
    report_failures(done.result.cells)


def _shown(done: "Run", board: "Board", recorded: Path | None) -> list[RenderableType]:
    from elkbench.board.report import result_report
    from elkbench.board.terminal import placing

    return [result_report(done.result), *placing(board, done.result, done.resamples, recorded)]


def _next_step(result: "Result", folder: Path) -> str:
    from elkbench.suites.model import BUILT_IN

    files = "" if result.source.is_baseline else f", with {', '.join(result.source.sha256)}"
    publish = "run `make tables`, commit leaderboard/ and README.md, and open a pull request."
    if result.suite.name not in BUILT_IN:
        step = "The public board takes entries of the built-in suites: submit to one, then open a pull request."
    elif folder.parents[3].name == "leaderboard" and (folder.parents[4] / "benchmark" / "elkbench").is_dir():
        step = f"Next, to send it in: {publish}"
    else:
        there = Path("leaderboard", *folder.parts[-4:])
        step = f"Next, to send it in: copy that folder to {there} in your fork of elkbench, {publish}"
    return f"Recorded in {folder}{files}. It is self-reported until it has been rerun.\n{step}"


def _budget_table(budgets: tuple[float, ...], results: list["Result"]) -> RenderableType:
    rows = [
        {"budget": budget, **result.score.model_dump(), **{task: own.value for task, own in result.tasks.items()}}
        for budget, result in zip(budgets, results, strict=True)
    ]
    return table(rows, f"{results[0].name}: {results[0].metric}")
