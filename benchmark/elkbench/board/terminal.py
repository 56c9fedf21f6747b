"""The board, for a terminal of 80 columns. It is laid out by hand, since rich takes seconds over 1,000 rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from elkbench.board.folders import Board
from elkbench.board.pairing import Difference
from elkbench.board.ranking import Row, arrange, comparable
from elkbench.board.rungs import OVERALL
from elkbench.board.sections import REFERENCE_TITLE, Section, sections_of, table_title
from elkbench.board.text import TIES, interval, number, plain, run_options
from elkbench.results.model import Result, Score
from elkbench.results.resamples import HEADLINE, Resamples
from elkbench.tracks.record import Published

RERUN_MARK = " ✓"
WIDEST_NAME = 30  # a longer one gets a line of its own
NEIGHBOURS = 10
REFERENCE = "reference"


@dataclass(frozen=True)
class _Column:
    heading: list[str]
    cells: list[str]

    @property
    def width(self) -> int:
        return max(map(cell_len, (*self.heading, *self.cells)))


@dataclass(frozen=True)
class SectionTable:
    """Task columns take their names where those fit, else letters; any that still do not fit go on below."""

    section: Section

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        section, rows = self.section, self.section.rows
        yield Text(f"{section.suite}, {section.track} track: {section.metric}", "bold")
        names = [
            row.result.name + RERUN_MARK * bool(row.result.rerun) + (f" ({row.note})" if row.note else "")
            for row in rows
        ]
        lead = [
            _Column(["rank"], [row.ranks for row in rows] + [""]),
            _Column(["method"], [name if len(name) <= WIDEST_NAME else "" for name in names] + [REFERENCE]),
            self._scores(["score"], [row.result.score for row in rows], OVERALL, section.digits),
            _Column(["95%"], [interval(row.result.score, section.digits) for row in rows] + [""]),
        ]
        if section.has_fresh_scores:
            lead.append(_Column(["fresh"], [number(row.fresh_score.value, section.digits) for row in rows] + [""]))
        room = options.max_width - _span(lead) + 1
        tasks = [
            self._scores(_folded(heading), [row.column(name) for row in rows], name, section.digits - 1)
            for name, heading in section.columns.items()
        ]
        apart = bool(section.rungs) and _span(tasks) > room
        if apart:  # rungs keep their names, in a table of their own
            yield from self._lines(lead, names, with_notes=True)
            yield Text("By rung", "bold")
            lead = lead[:2]
            room = options.max_width - _span(lead) + 1
        if _span(tasks) > room:
            letters = [chr(ord("A") + index % 26) * (1 + index // 26) for index in range(len(tasks))]
            yield Text(", ".join(map("=".join, zip(letters, section.columns.values(), strict=True))), "dim")
            tasks = [_Column([letter], task.cells) for letter, task in zip(letters, tasks, strict=True)]
        if _span(tasks) > room:
            tasks = [_Column(task.heading, [_short(cell) for cell in task.cells]) for task in tasks]
        page: list[_Column] = []
        for task in tasks:
            if page and _span([*page, task]) > room:
                yield from self._lines([*lead, *page], names, with_notes=not apart)
                page = []
            page.append(task)
        yield from self._lines([*lead, *page], names, with_notes=not apart)

    def _scores(self, heading: list[str], scores: Sequence[Score], column: str, digits: int) -> _Column:
        """Its last cell is the privileged reference's."""
        values = [*(score.value for score in scores), self.section.reference.get(column)]
        return _Column(heading, [number(value, digits) for value in values])

    def _lines(self, columns: list[_Column], names: list[str], *, with_notes: bool) -> Iterator[Segment | Text]:
        widths = [column.width for column in columns]

        def line(cells: Sequence[str], style: Style | None = None) -> Segment:
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
            padded = [gap + cell for gap, cell in zip(gaps, cells, strict=True)]
            padded[1] = cells[1] + gaps[1]
            return Segment(" ".join(padded).rstrip() + "\n", style)

        height = max(len(column.heading) for column in columns)
        for cells in zip(*([""] * (height - len(column.heading)) + column.heading for column in columns), strict=True):
            yield line(cells, Style(bold=True))
        *entries, reference = zip(*(column.cells for column in columns), strict=True)
        if self.section.reference:
            yield Text(f"── {REFERENCE_TITLE} ".ljust(_span(columns) - 1, "─"), "dim")
            yield line(reference)
        body = zip(names, entries, strict=True)
        for table in self.section.tables:
            yield Text(f"── {table_title(table)} ".ljust(_span(columns) - 1, "─"), "dim")
            for row, (name, cells) in zip(table, body, strict=False):
                style = Style(bold=True, color="cyan") if row.note else None
                if not cells[1]:
                    yield Text(f"{cells[0]:>{widths[0]}} {name}", style or "")
                    cells = ("", *cells[1:])
                yield line(cells, style)
                if with_notes and (notes := _notes(row.result)):
                    yield Text(f"{'':{widths[0]}}   {notes}", "dim", no_wrap=True, overflow="ellipsis")


def _notes(result: Result) -> str:
    credits = ", ".join(filter(None, (result.author, result.link)))
    return "; ".join(filter(None, (run_options(result), credits and f"by {plain(credits)}")))


def _folded(heading: str) -> list[str]:
    return re.sub(r"(?<=\w{3})(-| )", lambda gap: gap[1].strip() + "\n", heading).split("\n")


def _span(columns: Sequence[_Column]) -> int:
    return sum(column.width + 1 for column in columns)


def _short(cell: str) -> str:
    return re.sub(r"^(-?)0(?=\.)|(?<=[1-9]\.0)0$", r"\1", cell)  # 0.97 as .97, and 1.00 as 1.0


def _published(published: Published) -> Iterator[RenderableType]:
    yield Text(f"── published, not ranked: {published.source}", "dim")
    yield Text(published.caveat, "dim")
    width, named = max(map(len, published.figures)), len(published.columns) > 1
    lines = {"": published.columns} if named else {}
    lines |= {name: published.written(name) for name in published.figures}
    cells = [f"{name:{width}}" + "".join(f"{each:>7}" for each in figures) for name, figures in lines.items()]
    yield Padding(
        Group(*cells) if named else Columns(cells, padding=(0, 4), column_first=True), (0, 0, 0, 5), expand=False
    )


def _legend(rows: Sequence[Row]) -> Iterator[RenderableType]:
    if any(row.tied for row in rows):
        yield Text(TIES, "dim")
    if any(row.fresh_score.value is not None for row in rows):
        yield Text("fresh is the score on models or organisms that were trained after the entry was sent.", "dim")
    if any(row.result.rerun for row in rows):
        yield Text(f"{RERUN_MARK.strip()} marks an entry whose source was rerun. The others are self-reported.", "dim")
    elif not any(row.result.failed_rerun for row in rows):
        yield Text("Every entry is self-reported: none has been rerun.", "dim")


def comparison_rows(differences: Sequence[Difference], digits: int) -> list[dict[str, str]]:
    return [
        {
            "task": plain(each.name),
            "A": number(each.a, each.digits(digits)),
            "B": number(each.b, each.digits(digits)),
            "A − B": number(each.value, each.digits(digits)),
            "95%": interval(each, each.digits(digits)),
            "ahead": "" if each.tied is None else "tied" if each.tied else "A" if (each.low or 0) > 0 else "B",
        }
        for each in differences
    ]


def board_view(sections: Sequence[Section]) -> list[RenderableType]:
    shown: list[RenderableType] = []
    for section in sections:
        shown += [SectionTable(section), *(_published(section.published) if section.published else ()), ""]
    return [*shown, *_legend([row for section in sections for row in section.rows])] if shown else ["No entries."]


def placing(board: Board, result: Result, resamples: Resamples, recorded: Path | None) -> list[RenderableType]:
    """Where a run stands among its neighbours in its tier, and against the controls."""
    if not result.ok or not result.suite.whole:
        return []
    others = [
        row
        for row in board.rows(track=result.track)[0]
        if row.folder != recorded and comparable(row.result) == comparable(result)
    ]
    tables = []
    for table in arrange([*others, Row(result, "this run", resamples[HEADLINE])]):
        if (own := next((index for index, row in enumerate(table) if row.result is result), None)) is not None:
            tables.append([row for index, row in enumerate(table) if index < 3 or abs(index - own) <= NEIGHBOURS])
        elif table[0].kind == "control":
            tables.append(table[:NEIGHBOURS])
    (section,) = sections_of(tables)
    return [SectionTable(section), *([Text(TIES, "dim")] if any(row.tied for row in section.rows) else [])]
