"""The board as CSV, Markdown and LaTeX, in each of which users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import quote

from elkbench.board.ranking import Row
from elkbench.board.rungs import OVERALL, references
from elkbench.board.sections import REFERENCE_TITLE, Section, table_title
from elkbench.board.text import MISSING, TIES, interval, name_with_options, number, plain

_LATEX = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},  # after \\, a bracket or a star would be read as its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "→": r"$\rightarrow$",
    "–": "--",
}
_FIELDS = ("track", "access", "control", "name")


def records(tables: Iterable[Sequence[Row]]) -> list[dict[str, Any]]:
    """One flat record an entry. Each task adds `TASK score`, `TASK low` and `TASK high`."""
    found = []
    for row in (row for table in tables for row in table):
        result = row.result
        record = {"suite": str(result.suite)} | {key: getattr(result, key) for key in _FIELDS}
        record |= {key: getattr(row, key) for key in ("rank", "best_rank", "worst_rank", "status")}
        record |= {"metric": result.metric, "score": result.score.value, "low": result.score.low}
        record |= {"high": result.score.high} | {key: getattr(result, key) for key in ("author", "link", "description")}
        record |= {"origin": row.origin, "reference": references(result).get(OVERALL)}
        record |= {"seeds": result.seeds, "settings": json.dumps(result.settings) if result.settings else ""}
        unranked = {f"{name} (not ranked)": score for name, score in result.unranked.items()}
        for name, score in ({"fresh": row.fresh_score} | result.summaries | result.tasks | unranked).items():
            record |= {f"{name} score": score.value, f"{name} low": score.low, f"{name} high": score.high}
        found.append(record)
    return found


def as_csv(sections: Sequence[Section]) -> str:
    rows, out = records(table for section in sections for table in section.tables), io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(out, lineterminator="\n")
    lines: list[list[Any]] = [columns, *([row.get(key) for key in columns] for row in rows)]
    for cells in filter(None, lines):
        writer.writerow(_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return out.getvalue()


def _spreadsheet_text(text: str) -> str:
    """A quote disarms a formula. Where a spreadsheet's separator is the semicolon, a cell can start after one too."""
    return re.sub(r'(^|;)(?=[\s"]*[=+\-@])', r"\1'", plain(text))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$!#@:]|(?<=www)\.", r"\\\g<0>", plain(text), flags=re.IGNORECASE)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> str:
    rule = ["---" if index in left else "---:" for index in range(len(headings))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def _other_headings(section: Section) -> list[str]:
    return [*["Fresh"] * section.has_fresh_scores, *section.columns.values()]


def _other_scores(section: Section, row: Row) -> list[str]:
    fresh = [number(row.fresh_score.value, section.digits)] * section.has_fresh_scores
    return fresh + [number(row.column(name).value, section.digits - 1) for name in section.columns]


def _reference_scores(section: Section) -> list[str]:
    others = [number(section.reference.get(name), section.digits - 1) for name in section.columns]
    return [number(section.reference.get(OVERALL), section.digits), *others]


def as_markdown(sections: Sequence[Section], entry_link: Callable[[Row], str] | None = None) -> str:
    def linked(text: str, target: str) -> str:
        target = quote(plain(target), safe=":/?#%=&+,@").replace("&", "&amp;")
        return f"[{markdown_text(text)}]({target})" if target else markdown_text(text)

    parts = []
    for section in sections:
        parts.append(f"## {markdown_text(f'{section.suite}, {section.track} track')}")
        if section.reference:
            scores = zip([section.metric, *section.columns.values()], _reference_scores(section), strict=True)
            listed = ", ".join(f"{heading} {score}" for heading, score in scores)
            parts.append(markdown_text(f"The privileged reference is {REFERENCE_TITLE}. It scores {listed}."))
        for table in section.tables:
            headings = ["Rank", "Method", section.metric, "95% interval", *_other_headings(section), "Status", "By"]
            rows = [
                [
                    row.ranks,
                    linked(name_with_options(row.result), entry_link(row) if entry_link else ""),
                    f"**{number(row.result.score.value, section.digits)}**",
                    interval(row.result.score, section.digits, " to "),
                    *_other_scores(section, row),
                    row.status,
                    linked(row.result.author or "link" * bool(row.result.link), row.result.link),
                ]
                for row in table
            ]
            parts.append(f"### {markdown_text(table_title(table).capitalize())}")
            parts.append(
                markdown_table(list(map(markdown_text, headings)), rows, (1, len(headings) - 2, len(headings) - 1))
            )
        if published := section.published:
            rows = [[name, *published.written(name)] for name in published.figures]
            parts += ["### Published, not ranked", f"From [{published.source}]({published.link}). {published.caveat}"]
            parts.append(markdown_table(["Method", *published.columns], rows, (0,)))
    return "\n\n".join([*parts, TIES]) + "\n" if parts else ""


def latex_text(text: str) -> str:
    separate = re.sub(r"(?<=-)(?=-)", "\0", plain(text))  # or two hyphens would be set as a dash
    return "".join(_LATEX.get(each, each) for each in separate).replace("\0", "{}")


def as_latex(sections: Sequence[Section]) -> str:
    """One table a section. Only measured figures, so that a pasted table never passes off a published one."""
    return "\n".join([r"% Needs \usepackage{booktabs} and \usepackage{graphicx}.", *map(_latex_table, sections)]) + "\n"


def _latex_table(section: Section) -> str:
    def maths(written: str) -> str:
        return "--" if written == MISSING else f"${written}$"

    headings = ["Rank", "Method", section.metric, "95% interval", *_other_headings(section)]
    caption = f"The {section.track} track of elkbench, suite {section.suite}. {TIES}"
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}", r"\resizebox{\linewidth}{!}{%"]
    lines += [rf"\begin{{tabular}}{{rl{'r' * (len(headings) - 2)}}}", r"\toprule"]
    lines.append(" & ".join(map(latex_text, headings)) + r" \\")
    if section.reference:
        overall, *others = map(maths, _reference_scores(section))
        cells = ["", r"\emph{Privileged reference}", overall, "", *[""] * section.has_fresh_scores, *others]
        lines += [r"\midrule", " & ".join(cells) + r" \\"]
    for table in section.tables:
        title = latex_text(table_title(table).capitalize())
        lines += [r"\midrule", rf"\multicolumn{{{len(headings)}}}{{l}}{{\emph{{{title}}}}} \\"]
        for row in table:
            score = row.result.score
            cells = [
                latex_text(row.ranks),
                latex_text(name_with_options(row.result)),
                maths(number(score.value, section.digits)),
            ]
            cells.append(f"$[{interval(score, section.digits, ', ')}]$")
            cells += map(maths, _other_scores(section, row))
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}"])


FORMATS: dict[str, Callable[[Sequence[Section]], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
