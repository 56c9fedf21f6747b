"""`elkbench verify`: checking the leaderboard's entries."""

from typing import Annotated

import typer

from elkbench.cli.options import BoardFolder
from elkbench.cli.output import Json, emit
from elkbench.errors import InputError

app = typer.Typer()


@app.command()
def verify(
    folder: BoardFolder = None,
    suites: Annotated[
        list[str] | None, typer.Option("--suite", help="The file of a suite of your own. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score every entry again from its stored predictions, with no model and none of its code."""
    from elkbench.board.places import Board
    from elkbench.harness.rescoring import find_faults
    from elkbench.progress import progress
    from elkbench.suites.model import BUILT_IN, load_suite

    entries, damaged = Board.existing(folder).read()
    known = {suite.name: suite for suite in map(load_suite, suites or ())}
    faults = {note.partition(": ")[0]: [note.partition(": ")[2]] for note in damaged}
    with progress("Rescoring", len(entries)) as advance:
        for entry in entries:
            if (name := entry.result.suite.name) not in known:
                if name not in BUILT_IN:
                    raise InputError(
                        f"{entry.result.name} is an entry of the suite {name}. Give its file with --suite."
                    )
                known[name] = load_suite(name)
            faults[str(entry.folder)] = find_faults(entry, known[name])
            advance(1)
    lines = [f"{entry}: {fault}" for entry, found in faults.items() for fault in found]
    sound = sum(not found for found in faults.values())
    value = [{"entry": entry, "ok": not found, "faults": found} for entry, found in faults.items()]
    emit(as_json, value, *lines, f"{sound} of {len(faults)} entries agree with their predictions.")
    if lines:
        raise typer.Exit(1)
