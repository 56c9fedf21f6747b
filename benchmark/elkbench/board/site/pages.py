"""The site's files: the board, a page and the resamples of each entry, the comparison page, and the downloads."""

import base64
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jinja2

from elkbench.board import text
from elkbench.board.exports import as_csv, as_latex, as_markdown
from elkbench.board.pairing import Difference, difference
from elkbench.board.ranking import Row, tier_order
from elkbench.board.rungs import OVERALL
from elkbench.board.sections import Section, table_title
from elkbench.board.site import charts
from elkbench.board.site.charts import Axis
from elkbench.board.site.folder import write_files
from elkbench.board.site.sources import highlighted, source_files
from elkbench.errors import InputError
from elkbench.results.model import LINK, Score
from elkbench.results.resamples import HEADLINE, column_key, read_resamples
from elkbench.suites.task_notes import task_notes
from elkbench.tracks import RECORDS

HERE = Path(__file__).parent
NEIGHBOURS = 2


@dataclass(frozen=True)
class Page:
    """An entry in its place on the site."""

    id: str  # SUITE/TRACK/NAME
    row: Row
    table: Sequence[Row]
    index: int
    section: Section

    @cached_property
    def rivals(self) -> list[tuple[Row, Difference]]:
        """The leader of its tier, its neighbours and the best control, each with this entry's lead over it."""
        near = [self.table[0], *self.table[max(1, self.index - NEIGHBOURS) : self.index + NEIGHBOURS + 1]]
        if self.section.best_control and not self.row.result.control:
            near.append(self.section.best_control)
        own = self.row.result.score.value
        return [
            (row, difference(row.result.name, own, row.result.score.value, self.row.resamples, row.resamples))
            for row in near
            if row is not self.row
        ]

    @cached_property
    def score_groups(self) -> dict[str, dict[str, Score]]:
        """Its scores under their titles. A rung stands above its tasks."""
        result = self.row.result
        on_rungs = [name for rung, tasks in self.section.rungs.items() for name in (rung, *tasks)]
        tasks = {name: self.row.column(name) for name in (*on_rungs, *result.tasks)}
        summaries = {name: score for name, score in result.summaries.items() if name not in tasks}
        return {"": tasks, "Summaries of those tasks": summaries, "Over all tasks, and not ranked": result.unranked}

    @cached_property
    def score_axis(self) -> Axis:
        scores = [score for group in self.score_groups.values() for score in group.values()]
        if control := self.section.best_control:
            scores += [control.column(name) for name in self.section.headings]
        return Axis.around(scores, 0, *self.section.reference.values())

    @cached_property
    def predictions(self) -> Path | None:
        """Anyone can send an entry, so a link to another file of this machine is not published."""
        file = self.row.entry.folder / "predictions.npz"
        return file if file.is_file() and not file.is_symlink() else None

    def resamples_script(self) -> str:
        """A script, since a page opened from disk may not fetch data."""
        try:
            found = read_resamples(self.row.entry.folder)
        except InputError:
            found = {}
        arrays = [
            base64.b64encode(found[key].astype("<f4").tobytes()).decode() if key in found else None
            for key in (HEADLINE, *map(column_key, self.section.headings))
        ]
        return f"receiveResamples({json.dumps(self.id)}, {json.dumps(arrays)});\n"


def write_site(sections: Sequence[Section], damaged: Sequence[str], folder: Path, *, repository: str = "") -> Path:
    """Returns the path of the front page. `repository` is the web address of the project, if it has one."""
    if not re.fullmatch(LINK, repository):
        raise InputError("--repository must be a web address that starts with https:// or http://.")
    pages = _pages(sections)
    render = _renderer({page.row.folder: page.id for page in pages}, repository.rstrip("/").removesuffix(".git"))
    rows = [page.row for page in pages]
    # The site is published, so a damaged entry goes by its place on the board, and not by a path of this machine.
    broken = [found[1] for note in damaged if (found := re.search(r"/results/([^/]+/[^/]+/[^/]+?): ", note))]
    files: dict[str, Callable[[], str | bytes]] = {
        "index.html": partial(render, "index.html", root="", sections=sections, rows=rows, damaged=broken),
        "compare.html": partial(render, "compare.html", root=""),
        "data/catalogue.js": lambda: f"const catalogue = {json.dumps(_catalogue(sections, pages))};\n",
        "data/board.json": lambda: json.dumps([row.as_json() for row in rows], indent=1) + "\n",
        "data/board.csv": partial(as_csv, sections),
        "data/board.md": partial(as_markdown, sections),
        "data/board.tex": partial(as_latex, sections),
        **{f"static/{file.name}": partial(file.read_text, "utf-8") for file in (HERE / "static").glob("*.*")},
    }
    for page in pages:
        files[f"entries/{page.id}.html"] = partial(render, "entry.html", root="../../../", page=page)
        files[f"data/{page.id}.js"] = page.resamples_script
        if page.predictions:
            files[f"data/{page.id}.npz"] = page.predictions.read_bytes
    write_files(folder, list(files), (make() for make in files.values()))
    return folder / "index.html"


def _pages(sections: Sequence[Section]) -> list[Page]:
    pages: list[Page] = []
    seen: Counter[str] = Counter()
    for section in sections:
        for table in section.tables:
            for index, row in enumerate(table):
                name = f"{row.result.suite.name}/{row.result.track}/{row.result.name}"
                seen[name.lower()] += 1  # some file systems ignore case
                repeat = f"~{seen[name.lower()]}" if seen[name.lower()] > 1 else ""
                pages.append(Page(name + repeat, row, table, index, section))
    return pages


def _catalogue(sections: Sequence[Section], pages: Sequence[Page]) -> list[dict[str, Any]]:
    return [
        {
            "title": f"{section.suite}, {section.track}",
            "colours": section.record.colours,
            "metric": section.metric,
            "digits": section.digits,
            "columns": ["Overall", *section.headings.values()],
            "entries": [
                {
                    "id": page.id,
                    "name": page.row.result.name,
                    "group": table_title(page.table),
                    "scores": [
                        page.row.result.score.value,
                        *(page.row.column(name).value for name in section.headings),
                    ],
                }
                for page in pages
                if page.section is section
            ],
        }
        for section in sections
    ]


def _renderer(ids: dict[Path | None, str], repository: str) -> Callable[..., str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"plain": text.plain, "number": text.number, "id": lambda row: ids[row.folder]}
    environment.filters["interval"] = partial(text.interval, between=" to ")
    environment.filters |= {"highlighted": highlighted, "run_options": text.run_options}
    environment.globals |= {"Axis": Axis, "charts": charts, "source_files": source_files, "tiers": tier_order()}
    environment.globals |= {"records": RECORDS, "repository": repository, "task_notes": task_notes, "OVERALL": OVERALL}
    return lambda name, **values: environment.get_template(name).render(values)
