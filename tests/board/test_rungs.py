"""A suite with rungs, in the terminal and the exports."""

import csv
import io

import pytest

from elkbench.board.report import result_report
from elkbench.cli.output import emit
from elkbench.results.store import read_entries
from support.boards import RUNGS, add_rung_entry, rung_board
from support.commands import answer, elkbench


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return rung_board(tmp_path_factory.mktemp("board"))


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_terminal_names_each_rung_within_80_columns(board, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = elkbench("board", "--board", board).out
    assert max(map(len, text.splitlines())) <= 80 and "pythia" not in text
    assert {
        "rank method plain shifted nameless hidden chat rung",
        "reference 0.940",
        "reference 0.98 0.96 0.94 0.92 0.90 0.90",
        "1 leader ✓ 0.80 0.70 0.60 0.50 0.40 0.40",
    } <= set(words(text))
    assert any(line.startswith("1 leader ✓ 0.600") and line.endswith(" 0.555") for line in words(text))
    assert "hidden-pythia-2" in elkbench("board", "--board", board, "--tasks").out


def test_the_exports_have_the_rungs_the_reference_and_the_fresh_score(board):
    markdown, latex, table = (
        elkbench("board", "--board", board, "--format", f).out for f in ("markdown", "latex", "csv")
    )
    assert "| Fresh | plain |" in markdown and "PGR 0.940, plain 0.98" in markdown
    assert r"\emph{Privileged reference} & $0.940$ &  &  & $0.98$" in latex and "$0.555$ & $0.80$" in latex
    assert len({line.count("&") for line in latex.splitlines() if "&" in line}) == 1
    leader = next(csv.DictReader(io.StringIO(table)))
    found = [float(leader[key]) for key in ("fresh score", "reference", "worst rung score", "chat-pythia-1 score")]
    assert found == pytest.approx([0.555, 0.94, 0.4, 0.4])


def test_a_comparison_has_each_rung(board):
    rows = {row["name"]: row["value"] for row in answer("compare", "leader", "shortcut", "--board", board)}
    assert [rows[name] for name in ("overall", *RUNGS, "worst rung")] == pytest.approx([0.5] * 7)


def test_a_runs_report_lists_each_rung_above_its_tasks(board, capsys):
    emit(False, None, result_report(read_entries(board)[0][0].result))
    firsts = [line.split()[0] for line in words(capsys.readouterr().out) if line]
    start = firsts.index("shifted")
    assert firsts[start : start + 4] == ["shifted", "shifted-pythia-0", "shifted-pythia-1", "nameless"]


def test_a_bare_name_is_cores_unless_the_other_entry_is_of_another_suite(tmp_path):
    add_rung_entry(tmp_path, "logr", 0.5)
    assert answer("compare", "logr", "logr", "--board", tmp_path)[1]["name"] == "plain"
    assert answer("compare", "logr", "mini/probe/crc", "--board", tmp_path)[1]["name"] == "hemisphere"
