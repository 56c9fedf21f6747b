"""`elkbench init`, `check` and `baselines`: writing a method."""

import pkgutil
import re
from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Method, require_new
from elkbench.cli.output import Json, emit, report_failures, table
from elkbench.common.baselines import baseline_class, baseline_places
from elkbench.common.schema import lookup
from elkbench.common.storage import atomic
from elkbench.tracks import BUILT_IN, RECORDS, TRACKS

app = typer.Typer()


@app.command()
def init(
    track: Annotated[str, typer.Argument(help=f"{', '.join(BUILT_IN)}, or an installed track.")],
    file: Annotated[Path, typer.Argument(help="The new Python file.")],
    as_json: Json = False,
) -> None:
    """Write a working method to start from."""
    require_new(file)
    text = lookup(track, RECORDS, "track").starter.read_text(encoding="utf-8")
    # The class is named after the file, so that two started methods do not want the same place on the board.
    stem = "".join(word.capitalize() for word in re.findall(r"[A-Za-z0-9]+", file.stem)).removesuffix(
        track.capitalize()
    )
    name = (stem if stem[:1].isalpha() else f"My{stem}") + track.capitalize()
    with atomic(file) as draft:
        draft.write_text(text.replace(f"My{track.capitalize()}", name), encoding="utf-8")
    emit(
        as_json,
        {"file": str(file), "track": track, "class": name},
        f"Wrote {name} to {file}. Next: elkbench check, run or submit it.",
    )


@app.command()
def check(method: Method, as_json: Json = False) -> None:
    """Find interface mistakes on toy inputs, in seconds and with no download."""
    from elkbench.runner.process import WorkerProcess
    from elkbench.runner.target import find_target

    with WorkerProcess(find_target(method), device="cpu") as worker:
        from elkbench.common.hardware import Hardware
        from elkbench.runner.evaluate import run_cells
        from elkbench.runner.track import Plan

        found = worker.describe()
        plan = Plan(pkgutil.resolve_name(RECORDS[found.track].smoke_suite)(), hardware=Hardware("cpu"))
        outcomes = run_cells(worker, TRACKS[found.track].cells(plan), plan, found.name)
    cells, ok = [each.record() for each in outcomes], not any(each.failure for each in outcomes)
    value = found.model_dump() | {
        "ok": ok,
        "cells": [cell.model_dump(include={"name", "status", "message"}) for cell in cells],
    }
    emit(
        as_json, value, f"{found.name} ({found.track}, {found.access} access) {'passes' if ok else 'fails'} the check."
    )
    report_failures(cells)


@app.command()
def baselines(as_json: Json = False) -> None:
    """List the built-in methods. Each name works wherever a file does."""
    from elkbench.runner.loading import describe

    rows = [describe(baseline_class(name)) for name in baseline_places()]
    shown = [
        {"name": row["name"], "track": row["track"], "access": row["access"], "what it does": row["description"]}
        for row in rows
    ]
    emit(as_json, rows, table(shown))
