"""The board and a single result, for a terminal of 80 columns."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from elkbench.board.ranking import Row
from elkbench.results.model import OK, CellResult, Result, Score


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


def board_table(rows: Sequence[Row]) -> RenderableType:
    first, digits = rows[0].result, _digits(rows[0].result)
    kind = "controls, not ranked" if first.control else f"{first.access} access"
    # A name breaks at its hyphens, which keeps the columns narrow.
    columns = [name.replace("-", "-\n") if len(name) > 6 else name for name in first.tasks]
    columns = ["\n".join(line if len(line) <= 6 else line[:4] + "." for line in name.split("\n")) for name in columns]
    beside = [name.split()[0][:4] + "\nmean" for name in first.summaries if name != "two names"]
    table = _table("#", "method", "score", "95%", *beside, *columns, left=1)
    for row in rows:
        result = row.result
        summaries = [result.summaries.get(name, Score()) for name in first.summaries if name != "two names"]
        table.add_row(
            str(row.rank or ""),
            Text(f"{result.name} ({row.note})" if row.note else result.name),
            _number(result.score.value, digits),
            _interval(result.score, digits - 1),
            *(_number(score.value, digits - 1) for score in summaries),
            *(_number(result.tasks.get(task, Score()).value, digits - 1) for task in first.tasks),
            style="bold cyan" if row.note else None,
        )
    return Group(Text(f"{first.suite}, {first.track}, {kind}: {first.metric}", "bold"), table, "")


def result_report(result: Result) -> RenderableType:
    digits = _digits(result)
    facts = {task: _facts([cell for cell in result.cells if cell.task == task]) for task in result.tasks}
    columns = list(dict.fromkeys(key for found in facts.values() for key in found))
    table = _table("task", "score", "95%", *columns, left=0)
    table.padding = (0, 1, 0, 0)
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
