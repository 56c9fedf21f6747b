import csv
import io
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from elkbench.board.exports import markdown_text
from support.boards import HOSTILE, RECORDED, hostile_board
from support.commands import answer, elkbench, refusal

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def exported(board, form):
    finished = elkbench("board", "--board", board, "--format", form)
    assert finished.code == 0, finished.err
    return finished.out


def inline_tokens(markdown):
    return [child for token in MARKDOWN.parse(markdown) for child in token.children or ()]


def test_the_csv_holds_every_number_in_full():
    found = csv.DictReader(io.StringIO(exported(RECORDED, "csv")))
    for row, expected in zip(found, answer("board", "--board", RECORDED), strict=True):
        assert (row["name"], row["rank"]) == (expected["name"], str(expected["rank"] or ""))
        assert [float(row[key]) for key in ("score", "low", "high")] == list(expected["score"].values())
        assert all(float(row[f"{task} low"]) == score["low"] for task, score in expected["tasks"].items())


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_a_table_has_each_entry_with_its_score(form):
    lines = exported(RECORDED, form).splitlines()
    for row in answer("board", "--board", RECORDED, "--track", "detector"):
        assert any(f" {row['name']} " in line and f"{row['score']['value']:.3f}" in line for line in lines)


@pytest.mark.parametrize("text", [*HOSTILE, "+1", "-1", "@A1", "\t=1", " =1", 'a;"=1'])
def test_no_cell_of_the_csv_is_a_formula(tmp_path, text):
    written = exported(hostile_board(tmp_path, text), "csv")
    assert (
        next(csv.DictReader(io.StringIO(written)))["author"].replace("'", "").strip() == text.replace("'", "").strip()
    )
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
        assert [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)] == []


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_stays_text(tmp_path, text):
    tokens = inline_tokens(exported(hostile_board(tmp_path, text), "markdown"))
    assert {token.type for token in tokens} == {"text", "strong_open", "strong_close", "link_open", "link_close"}
    assert [token.content for token in tokens].count(text) == 4  # two headings, and two authors
    links = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    assert len(links) == 2 and all(link.startswith("https://example.invalid/") for link in links)


@given(st.text("\\`*_[]()<>|~&$!#:;@=-+. a1w/", min_size=1).filter(lambda text: text == text.strip()))
def test_any_text_survives_a_markdown_cell(text):
    tokens = inline_tokens(f"| {markdown_text(text)} |\n| --- |")
    assert [(token.type, token.content) for token in tokens] == [("text", text)]


@pytest.mark.parametrize("text", HOSTILE)
def test_latex_holds_only_its_own_commands(tmp_path, text):
    written = exported(hostile_board(tmp_path, text), "latex").partition("\n")[2]
    allowed = "begin end centering caption resizebox linewidth toprule midrule bottomrule multicolumn emph"
    assert {name for name in re.findall(r"\\([a-zA-Z]+)", written) if not name.startswith("text")} == {*allowed.split()}
    assert written.count(r"\end{") == 2 and len(re.findall(r"(?<!\\)&", written)) == 3 * 4
    assert len(re.findall(r"(?<!\\)[%#_^~]", written)) == 1 and "x-{}-y" in written


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    boards = [RECORDED, *(hostile_board(tmp_path / str(place), text) for place, text in enumerate(HOSTILE))]
    body = "".join(exported(board, "latex") for board in boards)
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{head}\n{body}\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_one_form_at_a_time():
    assert "--format" in refusal("board", "--format", "csv", "--json")


def test_seeds_and_settings_stand_beside_the_name_and_stay_text(tmp_path):
    board = hostile_board(tmp_path, "text", seeds=5, settings={"ridge_1": 0.1, "mode": "<b>&"})
    assert r'a\_b\_c (5 seeds, ridge\_1=0.1, mode="\textless{}b\textgreater{}\&")' in exported(board, "latex")
    tokens = inline_tokens(exported(board, "markdown"))
    assert 'a_b_c (5 seeds, ridge_1=0.1, mode="<b>&")' in [token.content for token in tokens]
    assert next(csv.DictReader(io.StringIO(exported(board, "csv"))))["seeds"] == "5"
    assert "5 seeds, ridge_1=0.1" in elkbench("board", "--board", board).out
    answer("board", "--board", board, "--html", tmp_path / "site")
    for page in ("index.html", "entries/s/probe/a_b_c.html"):
        assert "5 seeds, ridge_1=0.1, mode=&#34;&lt;b&gt;" in (tmp_path / "site" / page).read_text()
