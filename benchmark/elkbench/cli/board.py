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
    repository: Annotated[
        str, typer.Option(metavar="URL", help="With --html: the project's repository, for links to it and its docs.")
    ] = "",
    every_task: Annotated[
        bool, typer.Option("--tasks", help="A column for each task, and not only each rung.")
    ] = False,
    packaged: Annotated[bool, typer.Option("--packaged", help="With --board: also the packaged entries.")] = False,
    as_json: Json = False,
) -> None:
    """Show the leaderboard, or write it as a web site or as tables for a paper."""
    from elkbench.board.exports import FORMATS
    from elkbench.board.folders import Board
    from elkbench.board.sections import sections_of
    from elkbench.board.terminal import board_view

    if form and (as_json or html):
        raise InputError("--format cannot be given with --json or --html.")
    chosen = Board.existing(folder).with_packaged() if packaged else Board.existing(folder)
    tables, damaged = chosen.standings(suite, track, access)
    sections = sections_of(tables, every_task=every_task)
    value = [row.as_json() for rows in tables for row in rows]
    if html:
        from elkbench.board.site.pages import write_site

        index = write_site(sections, damaged, html.expanduser(), repository=repository)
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
    from elkbench.board.lookup import find_pair
    from elkbench.board.terminal import comparison_rows
    from elkbench.board.text import plain
    from elkbench.results.store import Entry

    pair = find_pair(first, second, folder, suite)
    a, b = (each.result for each in pair if isinstance(each, Entry))
    found = pairing.compare(*pair)
    shown = comparison_rows(found, RECORDS[a.track].digits)
    title = f"A is {a.name} and B is {b.name}, in {plain(a.metric)} on {plain(a.suite.name)}"
    emit(as_json, [each.model_dump() for each in found], title, table(shown))
