"""`elkbench board` and `compare`: reading the leaderboard."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from elkbench.cli.options import BoardFolder
from elkbench.cli.output import Json, emit, table
from elkbench.common.progress import stderr
from elkbench.errors import InputError
from elkbench.tracks import BUILT_IN, RECORDS

app = typer.Typer()

OnlySuite = Annotated[str | None, typer.Option("--suite", metavar="NAME_OR_FILE", help="Only this suite's entries.")]
OnlyTrack = Annotated[str | None, typer.Option("--track", help=f"Only this track: {', '.join(BUILT_IN)}.")]


def report_damage(damaged: Sequence[str]) -> None:
    from elkbench.board.text import plain

    for note in damaged:
        stderr.print(f"Damaged entry {plain(note)}")


@app.command()
def board(
    folder: BoardFolder = None,
    suite: OnlySuite = None,
    track: OnlyTrack = None,
    access: Annotated[
        str | None, typer.Option(help="Only this tier: activations, unlabeled, model, queries or weights.")
    ] = None,
    form: Annotated[
        Literal["csv", "markdown", "latex"] | None, typer.Option("--format", help="Print tables for a paper.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a static web site there.")] = None,
    as_json: Json = False,
) -> None:
    """Show the leaderboard, or write it as a web site or as tables for a paper."""
    from elkbench.board.exports import FORMATS
    from elkbench.board.folders import Board
    from elkbench.board.sections import sections_of
    from elkbench.board.terminal import board_view

    if form and (as_json or html):
        raise InputError("--format cannot be given with --json or --html.")
    tables, damaged = Board.existing(folder).standings(suite, track, access)
    sections, value = sections_of(tables), [row.as_json() for rows in tables for row in rows]
    if html:
        from elkbench.board.site.pages import write_site

        index = write_site(sections, damaged, html.expanduser())
        emit(as_json, value, f"Wrote the site. Open {index.absolute().as_uri()}")
    elif form:
        sys.stdout.write(FORMATS[form](sections))
    else:
        emit(as_json, value, *board_view(sections))
    report_damage(damaged)


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="An entry: NAME, TRACK/NAME or SUITE/TRACK/NAME.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another of the same suite and track.")],
    folder: BoardFolder = None,
    suite: OnlySuite = None,
    as_json: Json = False,
) -> None:
    """Show A's score less B's, with a paired 95% interval, overall and by task."""
    from elkbench.board import pairing
    from elkbench.board.folders import Board, find_row
    from elkbench.board.text import interval, number, plain

    rows, damaged = Board.existing(folder).rows(suite)
    report_damage(damaged)
    a, b = find_row(rows, first), find_row(rows, second)
    found, digits = pairing.compare(a.entry, b.entry), RECORDS[a.result.track].digits
    shown = [
        {
            "task": plain(each.name),
            "A": number(each.a, digits),
            "B": number(each.b, digits),
            "A − B": number(each.value, digits),
            "95%": interval(each, digits),
            "ahead": "" if each.tied is None else "tied" if each.tied else "A" if (each.low or 0) > 0 else "B",
        }
        for each in found
    ]
    title = f"A is {a.result.name} and B is {b.result.name}, in {plain(a.result.metric)}"
    emit(as_json, [each.model_dump() for each in found], title, table(shown))
