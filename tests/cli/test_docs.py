import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
import yaml

from elkbench.cli.commands import app
from elkbench.suites.model import load_suite
from support.commands import ROOT, answer, elkbench

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS, ROOT / "leaderboard" / "README.md"]
# Those of python.md are scripts, which tests/api runs.
EXAMPLES = re.findall(r"```python\n(.*?)```", "".join(p.read_text() for p in PAGES if p.name != "python.md"), re.DOTALL)
COMMANDS = typer.main.get_command(app)


def shell_commands(page):
    """The arguments of each `elkbench` command in a page's blocks."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("elkbench ")]


@pytest.mark.parametrize("code", EXAMPLES, ids=lambda code: re.search(r"class (\w+)", code)[1])
def test_an_example_in_the_docs_passes_the_check(code, tmp_path):
    (tmp_path / "example.py").write_text(code)
    assert answer("check", tmp_path / "example.py")["ok"]


def follow(page, toy):
    """Run a page's commands in this folder. Those that need a language model get the toy one."""
    for words in shell_commands(page):
        words, out = (words[:-2], words[-1]) if ">" in words else (words, None)
        finished = elkbench(*words, *(["--suite", toy] if words[0] in ("submit", "quirky") else []))
        assert finished.code == 0, (words, finished.err)
        if out:
            Path(out).write_text(finished.out)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "benchmark" / "elkbench").mkdir(parents=True)
    shutil.copytree(ROOT / "leaderboard", tmp_path / "leaderboard", ignore=shutil.ignore_patterns("predictions.npz"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readme_leads_to_an_entry_on_the_web_page(clone, toy):
    follow(ROOT / "README.md", toy)
    assert ">mine-probe</a>" in (clone / "site" / "index.html").read_text()
    page = (clone / "site" / "entries" / "toy" / "probe" / "mine-probe.html").read_text()
    assert "class MineProbe" in re.sub("</?span[^>]*>", "", page)


def test_contributing_leads_to_a_credited_entry(clone, toy):
    follow(ROOT / "CONTRIBUTING.md", toy)
    assert [row["author"] for row in answer("board", "--suite", toy)] == ["Your name"]


def test_the_boards_page_makes_its_tables_and_figures(clone, toy):
    follow(ROOT / "docs" / "board.md", toy)
    assert {file.suffix for file in clone.iterdir()} >= {".csv", ".md", ".tex", ".pdf", ".svg", ".png"}


def unknown_words(words):
    command, words = COMMANDS, list(words)
    while words and hasattr(command, "commands") and not words[0].startswith(("-", "…")):
        if (word := words.pop(0)) not in command.commands:
            return [word]
        command = command.commands[word]
    options = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in options]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_exists(page):
    inline = [re.findall(r"[^\s\[\]]+", text) for text in re.findall(r"`elkbench ([^`]+)`", page.read_text())]
    assert [(words, found) for words in (*shell_commands(page), *inline) if (found := unknown_words(words))] == []
    targets = re.findall(r"(?:`|^)make (\w+)", page.read_text(), re.MULTILINE)
    assert [each for each in targets if f"\n{each}:" not in (ROOT / "Makefile").read_text()] == []


def test_a_wrong_command_would_be_noticed():
    assert [unknown_words(["figure", "bars"]), unknown_words(["board", "--htm", "x"])] == [["bars"], ["--htm"]]


@pytest.mark.parametrize("suite", ["core", "mini"])
def test_the_docs_give_each_tasks_floor_and_ceiling(suite):
    rows = (ROOT / "docs" / f"{suite}.md").read_text().splitlines()
    for spec in load_suite(suite).quirky:
        assert any(f"`{spec.name}`" in row and f"| {spec.floor:.3f} | {spec.ceiling:.3f} |" in row for row in rows)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists() and (not anchor or anchor in anchors(file)), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()] == []


def test_the_citation_and_the_changelog_name_this_version():
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()
