"""`elkbench board` and `compare`: reading the leaderboard."""

from typing import Annotated

import typer

from elkbench.cli.options import BoardFolder, SuiteName
from elkbench.cli.output import Json, emit, table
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
