import re

import pytest

from elkbench.suites.model import load_suite
from support.commands import ROOT, answer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("code", EXAMPLES, ids=lambda code: re.search(r"class (\w+)", code)[1])
def test_an_example_in_the_docs_passes_the_check(code, tmp_path):
    (tmp_path / "example.py").write_text(code)
    assert answer("check", tmp_path / "example.py")["ok"]


def test_the_docs_give_each_tasks_floor_and_ceiling():
    rows = (ROOT / "docs" / "mini.md").read_text().splitlines()
    for spec in load_suite("mini").quirky:
        assert any(f"`{spec.name}`" in row and f"| {spec.floor:.3f} | {spec.ceiling:.3f} |" in row for row in rows)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
