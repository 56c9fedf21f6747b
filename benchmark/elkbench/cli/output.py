"""What every command shares: `--json`, and tables in which users' text stays text."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from elkbench.common.progress import stderr

if TYPE_CHECKING:
    from elkbench.results.model import CellResult

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]


def emit(as_json: bool, value: object, *shown: RenderableType) -> None:
    """Print `value` for a program, or `shown` for a person."""
    if as_json:
        print(json.dumps(value, indent=2, allow_nan=False))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for part in shown:
        console.print(part, soft_wrap=isinstance(part, str))


def report_failures(cells: Sequence["CellResult"]) -> None:
    """Say on stderr what went wrong in each cell, and if anything did, exit with status 1."""
    from elkbench.board.report import failure_notes

    if notes := failure_notes(cells):
        stderr.print("\n\n".join(notes))
        raise typer.Exit(1)


def table(rows: Sequence[Mapping[str, object]], title: str | None = None) -> Table:
    """A table whose columns are the keys of the rows."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    shown = Table(
        title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )
    for column in columns:
        shown.add_column(column.replace("_", " "), overflow="fold", no_wrap=column == "name")
    for row in rows:
        shown.add_row(*(_cell(row.get(column)) for column in columns))
    return shown


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.2e}"
    return "–" if value is None else str(value)
