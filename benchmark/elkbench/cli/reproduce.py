"""`elkbench reproduce`."""

from typing import Annotated

import typer

from elkbench.cli.options import Address, BoardFolder, Device, Dtype, EngineChoice, SuiteName, Workers
from elkbench.cli.output import Json, emit, report_failures, table
from elkbench.common.baselines import baseline_places
from elkbench.common.hardware import Hardware
from elkbench.common.schema import lookup
from elkbench.runner.pools import Engine
from elkbench.suites import DEFAULT_SUITE

app = typer.Typer()


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None, typer.Argument(help="Baselines. Default: all that the suite has cells for.")
    ] = None,
    suite: SuiteName = DEFAULT_SUITE,
    board: BoardFolder = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Rerun baselines, beside their recorded and published figures. Exits 1 if a record is not matched."""
    from elkbench.board.folders import Board
    from elkbench.runner.evaluate import run_method
    from elkbench.runner.journal import resumable
    from elkbench.runner.process import WorkerProcess
    from elkbench.runner.target import find_target
    from elkbench.runner.track import Plan
    from elkbench.studies.reproduction import compare
    from elkbench.suites.model import load_suite
    from elkbench.tracks import TRACKS

    for name in names or ():
        lookup(name, baseline_places(), "baseline")
    plan = Plan(load_suite(suite), hardware=Hardware(device, dtype))
    recorded, results = [entry.result for entry in Board.existing(board).read()[0]], []
    spreading = Engine(engine, address, workers)
    with resumable():
        for name in names or baseline_places():
            with WorkerProcess(find_target(name), device="cpu") as worker:
                description = worker.describe()
                if names or description.track in plan.suite.tracks:
                    results.append(run_method(worker, TRACKS[description.track], plan, engine=spreading).result)
    rows = [row for result in results for row in compare(result, recorded)]
    notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
    shown = [row | {"note": notes.index(row["note"]) + 1 if row["note"] else ""} for row in rows]
    emit(
        as_json,
        rows,
        table(shown, str(results[0].suite)),
        *(f"{number}: {note}" for number, note in enumerate(notes, 1)),
    )
    report_failures([cell for result in results for cell in result.cells])
    if any(row["matches"] is False for row in rows):
        raise typer.Exit(1)
