"""A single result, for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from elkbench.board.rungs import references, tasks_by_rung
from elkbench.board.sections import REFERENCE_TITLE
from elkbench.board.text import interval, name_with_options, number
from elkbench.results.model import OK, CellResult, Result
from elkbench.tracks import RECORDS
from elkbench.tracks.record import TrackRecord


def result_report(result: Result) -> RenderableType:
    record = RECORDS[result.track]
    digits = record.digits
    facts = {task: _facts(record, [cell for cell in result.cells if cell.task == task]) for task in result.tasks}
    for name, value in references(result).items():
        facts[name] = {"ref.": number(value, digits - 1)} | facts.get(name, {})
    columns = list(dict.fromkeys(key for found in facts.values() for key in found))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, padding=(0, 0, 0, 0))
    for column in ("task", "score", "95%", *columns):
        table.add_column(Text(column), justify="left" if column == "task" else "right", overflow="fold")
    rungs = tasks_by_rung(result)
    on_rungs = [name for rung, tasks in rungs.items() for name in (rung, *tasks)]
    scores = result.tasks | result.summaries
    for name in dict.fromkeys([*on_rungs, *scores]):
        table.add_row(
            Text(" " * (name in on_rungs and name not in rungs) + name),
            number(scores[name].value, digits),
            interval(scores[name], digits),
            *(facts.get(name, {}).get(key, "") for key in columns),
            style="bold" if name in rungs else None,
        )
    if result.ok:
        verdict = f"{result.metric}: {number(result.score.value, digits)} (95%: {interval(result.score, digits)})"
    else:
        verdict = f"No score: {sum(cell.status != OK for cell in result.cells)} of {len(result.cells)} cells failed."
    notes = [
        f"Not ranked, {name}: {number(score.value, digits)} (95%: {interval(score, digits)})"
        for name, score in result.unranked.items()
    ]
    if result.seeds > 1:
        notes.append("Scores are means over the seeds, and intervals cover the choice of seed.")
    if "ref." in columns:
        notes.append(f"ref. is {REFERENCE_TITLE}.")
    title = Text(f"{name_with_options(result)} on {result.suite}", "bold")
    return Group(title, table, Text(verdict, "bold"), *(Text(note, "dim") for note in notes), "")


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
