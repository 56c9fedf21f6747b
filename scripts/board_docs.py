"""Writes all that is made from the recorded board: its README, the schema, the README's table and the pictures."""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from elkbench.board.exports import as_markdown, markdown_table, markdown_text
from elkbench.board.folders import Board
from elkbench.board.ranking import Row
from elkbench.board.sections import Section, sections_of
from elkbench.board.text import interval, number
from elkbench.results.model import Result

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"(?<=<!-- headline: make tables -->\n).*?(?=<!-- end -->)", re.DOTALL)
INTRODUCTION = """\
<!-- Made from results/ by `make tables`. -->

# Leaderboard

Each name leads to its entry, whose `result.json` follows [this schema](result.schema.json).
[The board](../docs/board.md) explains the columns, and [Entries](../docs/entries.md) how to send one in.

"""


def recorded_sections(root: Path) -> list[Section]:
    tables, damaged = Board(root / "leaderboard").standings()
    if damaged:
        sys.exit("\n".join(f"Damaged entry {note}" for note in damaged))
    return sections_of(tables)


def generated_text(root: Path) -> dict[Path, str]:
    board, readme, sections = root / "leaderboard", root / "README.md", recorded_sections(root)
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Result.model_json_schema()
    tables = as_markdown(sections, lambda row: row.entry.folder.relative_to(board).as_posix())
    headline = _headline(_of_leading_suite(sections))
    return {
        board / "README.md": INTRODUCTION + tables,
        board / "result.schema.json": json.dumps(schema, indent=1) + "\n",
        readme: TABLE.sub(lambda _: f"\n{headline}\n\n", readme.read_text(encoding="utf-8")),
    }


def _of_leading_suite(sections: Sequence[Section]) -> list[Section]:
    return [section for section in sections if section.typical.suite.name == sections[0].typical.suite.name]


def _headline(sections: Sequence[Section]) -> str:
    def shown(row: Row | None, digits: int) -> str:
        if row is None:
            return ""
        score = row.result.score
        return f"`{row.result.name}` {number(score.value, digits)} ({interval(score, digits, ' to ')})"

    rows = []
    for section in sections:
        for table in section.ranked:
            earlier = (row for row in table if row.origin == "published")
            control = section.best_control
            rows.append(
                [
                    f"{section.track}, {table[0].result.access}",
                    markdown_text(section.metric),
                    shown(table[0], section.digits) + ", tied" * table[0].tied,
                    shown(next(earlier, None), section.digits),
                    number(control.result.score.value if control else None, section.digits),
                ]
            )
    return markdown_table(["Track, access", "Score", "Leader", "Best published method", "Best control"], rows, range(4))


def draw_pictures(root: Path) -> None:
    from playwright.sync_api import sync_playwright

    from elkbench.board.site.pages import write_site
    from elkbench.studies.figures import canvas, of_entries

    sections, pictures = recorded_sections(root), root / "docs" / "pictures"
    named = {
        row.result.name: row.result
        for section in sections
        if section.typical.suite.name == "mini"
        for row in section.rows
    }
    canvas.save(partial(of_entries.layers, [named["logr"], named["diff-means"]]), pictures / "layers.png")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        sys.exit("The picture of the site needs Chromium on PATH.")
    with tempfile.TemporaryDirectory() as site, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1360, "height": 960}, device_scale_factor=1.25)
        page.goto(write_site(sections, [], Path(site)).as_uri())
        page.screenshot(path=pictures / "board.png")


if __name__ == "__main__":
    for file, text in generated_text(ROOT).items():
        file.write_text(text, encoding="utf-8")
    if "--pictures" in sys.argv:
        draw_pictures(ROOT)
