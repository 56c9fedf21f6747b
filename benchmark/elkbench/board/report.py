"""A single result, for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from elkbench.board.text import interval, number
from elkbench.results.model import OK, CellResult, Result
from elkbench.tracks import RECORDS
from elkbench.tracks.record import TrackRecord


def result_report(result: Result) -> RenderableType:
    record = RECORDS[result.track]
    digits = record.digits
    facts = {task: _facts(record, [cell for cell in result.cells if cell.task == task]) for task in result.tasks}
    columns = list(dict.fromkeys(key for found in facts.values() for key in found))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, padding=(0, 0, 0, 0))
    for column in ("task", "score", "95%", *columns):
        table.add_column(Text(column), justify="left" if column == "task" else "right", overflow="fold")
    for task, score in (result.tasks | result.summaries).items():
        table.add_row(
            Text(task),
            number(score.value, digits),
            interval(score, digits),
            *(facts.get(task, {}).get(key, "") for key in columns),
        )
    if result.ok:
        verdict = f"{result.metric}: {number(result.score.value, digits)} (95%: {interval(result.score, digits)})"
    else:
        verdict = f"No score: {sum(cell.status != OK for cell in result.cells)} of {len(result.cells)} cells failed."
    return Group(Text(f"{result.name} on {result.suite}", "bold"), table, Text(verdict, "bold"), "")


def _facts(record: TrackRecord, cells: Sequence[CellResult]) -> dict[str, str]:
    """A task's other columns: means over its cells."""
    if failures := [cell.status for cell in cells if cell.status != OK]:
        return {"status": ", ".join(dict.fromkeys(failures))}
    facts = record.facts(cells)
    if cells[0].details.get("headline") is False:
        facts["headline"] = "no"
    return facts | {"secs": f"{sum(cell.seconds for cell in cells):.1f}"}


def failure_notes(cells: Sequence[CellResult]) -> list[str]:
    """Each different failure once, with the cells that it struck."""
    struck: dict[tuple[str, str | None], list[str]] = {}
    for cell in cells:
        if cell.status != OK:
            struck.setdefault((cell.status, cell.message), []).append(cell.name)
    return [
        f"{', '.join(names[:3])}{f' and {len(names) - 3} more' if len(names) > 3 else ''} failed ({status}): {message}"
        for (status, message), names in struck.items()
    ]
