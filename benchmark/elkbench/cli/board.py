"""`elkbench board`, `compare` and `verify`: reading the leaderboard."""

from typing import Annotated

import typer

from elkbench.cli.options import BoardFolder, SuiteName
from elkbench.cli.output import Json, emit, table
from elkbench.errors import InputError
from elkbench.progress import stderr
from elkbench.schema import lookup

app = typer.Typer()


@app.command()
def board(
    folder: BoardFolder = None,
    suite: Annotated[str | None, typer.Option(help="Only the suite of this name.")] = None,
    track: Annotated[str | None, typer.Option(help="Only probe, detector or extractor.")] = None,
    as_json: Json = False,
) -> None:
    """Show the leaderboard."""
    from elkbench.board.places import Board
    from elkbench.board.ranking import TRACK_ORDER, Row, arrange
    from elkbench.board.terminal import BoardTable

    if track:
        lookup(track, TRACK_ORDER, "track")
    place = Board.existing(folder)
    entries, damaged = place.read()
    tables = arrange(
        Row(entry.result, "yours" * place.is_personal(entry))
        for entry in entries
        if suite in (None, entry.result.suite.name) and track in (None, entry.result.track)
    )
    shown = [BoardTable(rows) if rows else "No entries." for rows in tables or [[]]]
    emit(as_json, [row.as_json() for rows in tables for row in rows], *shown)
    for note in damaged:
        stderr.print(f"Damaged entry {note}")


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="An entry's name.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another of the same track.")],
    folder: BoardFolder = None,
    suite: SuiteName = "mini",
    as_json: Json = False,
) -> None:
    """Show A's score less B's, with a paired 95% interval, overall and by task."""
    from elkbench.board.places import Board
    from elkbench.harness.rescoring import paired_difference
    from elkbench.suites.model import load_suite

    chosen = load_suite(suite)
    suite_hash, entries = chosen.hash(), Board.existing(folder).read()[0]
    named = {
        f"{each.result.track}/{each.result.name}": each for each in entries if each.result.suite.hash == suite_hash
    }
    names = [entry.result.name for entry in named.values()]
    # A bare name will do, unless two tracks have it.
    named |= {entry.result.name: entry for entry in named.values() if names.count(entry.result.name) == 1}
    found = paired_difference(lookup(first, named, "entry"), lookup(second, named, "entry"), chosen)
    rows = [{"name": name} | score.model_dump() for name, score in found.items()]
    emit(as_json, rows, table(rows, f"{first} − {second}"))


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
