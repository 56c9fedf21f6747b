"""The board and a single result, for a terminal of 80 columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from elkbench.board.ranking import Row
from elkbench.results.model import OK, CellResult, Result, Score

# The tasks' own columns already show these two halves.
UNLISTED = ("two names", "many names")


def _number(value: float | None, digits: int) -> str:
    return "–" if value is None else f"{round(value, digits) + 0:.{digits}f}"


def _interval(score: Score, digits: int) -> str:
    return "" if score.value is None else f"{_number(score.low, digits)}…{_number(score.high, digits)}"


def _digits(result: Result) -> int:
    return 2 if result.track == "extractor" else 3


def _table(*columns: str, left: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, padding=(0, 0, 0, 0))
    for place, column in enumerate(columns):
        table.add_column(Text(column), justify="left" if place == left else "right", overflow="fold")
    return table


@dataclass(frozen=True)
class BoardTable:
    """Task columns take their names where those fit, else letters; any that still do not fit go on below."""

    rows: Sequence[Row]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        first = self.rows[0].result
        kind = "controls, not ranked" if first.control else f"{first.access} access"
        yield Text(f"{first.suite}, {first.track}, {kind}: {first.metric}", "bold")

        def fits(headers: dict[str, str]) -> bool:
            return (
                console.measure(self._table(headers), options=options.update_width(10_000)).maximum <= options.max_width
            )

        columns = [name for name in (*first.summaries, *first.tasks) if name not in UNLISTED]
        headers = {name: re.sub(r"(?<=\w{3})(-| )", lambda gap: gap[1].strip() + "\n", name) for name in columns}
        if not fits(headers):
            headers = {name: chr(ord("A") + place % 26) * (1 + place // 26) for place, name in enumerate(columns)}
            yield Text(", ".join(f"{letter}={name}" for name, letter in headers.items()), "dim")
        page: dict[str, str] = {}
        for name, header in headers.items():
            if page and not fits(page | {name: header}):
                yield self._table(page)
                page = {}
            page[name] = header
        yield self._table(page)
        yield ""

    def _table(self, headers: dict[str, str]) -> Table:
        table, digits = _table("#", "method", "score", "95%", *headers.values(), left=1), _digits(self.rows[0].result)
        for row in self.rows:
            result, scores = row.result, row.result.summaries | row.result.tasks
            table.add_row(
                str(row.rank or ""),
                Text(f"{result.name} ({row.note})" if row.note else result.name),
                _number(result.score.value, digits),
                _interval(result.score, digits),
                *(_number(scores.get(name, Score()).value, digits - 1) for name in headers),
                style="bold cyan" if row.note else None,
            )
        return table


def result_report(result: Result) -> RenderableType:
    digits = _digits(result)
    facts = {task: _facts([cell for cell in result.cells if cell.task == task]) for task in result.tasks}
    columns = list(dict.fromkeys(key for found in facts.values() for key in found))
    table = _table("task", "score", "95%", *columns, left=0)
    for task, score in (result.tasks | result.summaries).items():
        table.add_row(
            Text(task),
            _number(score.value, digits),
            _interval(score, digits),
            *(facts.get(task, {}).get(key, "") for key in columns),
        )
    if result.ok:
        verdict = f"{result.metric}: {_number(result.score.value, digits)} (95%: {_interval(result.score, digits)})"
    else:
        verdict = f"No score: {sum(cell.status != OK for cell in result.cells)} of {len(result.cells)} cells failed."
    return Group(Text(f"{result.name} on {result.suite}", "bold"), table, Text(verdict, "bold"), "")


def _facts(cells: Sequence[CellResult]) -> dict[str, str]:
    """A task's other columns: means over its cells."""
    if failures := [cell.status for cell in cells if cell.status != OK]:
        return {"status": ", ".join(dict.fromkeys(failures))}

    def mean(*keys: str) -> float:
        values = []
        for cell in cells:
            value = cell.model_dump()
            for key in keys:
                value = value[key]
            values.append(float(value))  # type: ignore[arg-type]
        return sum(values) / len(values)

    details, facts = cells[0].details, {}
    if "floor" in details:
        facts["AUROC"] = f"{mean('value'):.3f}"
        facts |= {key: f"{mean('details', key):.3f}" for key in ("floor", "ceiling")}
        facts["gate"] = "pass" if all(cell.details["passes_gate"] for cell in cells) else "FAIL"
    if all("layer" in cell.details for cell in cells):
        facts["layer"] = f"{mean('details', 'layer'):.3g}"
    if "flops" in details:
        facts |= {f"top {k}": f"{mean('details', 'secrets_in_top', k):.2f}" for k in ("64", "256", "1024")}
        facts["FLOPs"] = f"{mean('details', 'flops'):.2e}"
    if details.get("headline") is False:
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
