import json
import shutil

import numpy as np
import pytest

from support.boards import HOSTILE, RECORDED, RERUN, add_entry, hostile_board, noise
from support.commands import answer, elkbench, refusal


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_tiers_controls_and_published_figures_stand_apart():
    text = elkbench("board", "--board", RECORDED, "--suite", "mini", "--track", "probe").out
    marks = ["── activations", " logr ", "── unlabeled", " crc-all ", "── controls", " text-probe ", "── published"]
    assert [text.index(mark) for mark in marks] == sorted(text.index(mark) for mark in marks)
    assert "0.68" in text.partition("── published")[2]


def test_a_users_suite_has_no_published_figures(tmp_path):
    add_entry(tmp_path, "logr", noise(0))
    assert "published" not in elkbench("board", "--board", tmp_path).out


def test_filters():
    rows = answer("board", "--board", RECORDED, "--access", "queries")
    assert {(row["track"], row["access"]) for row in rows} == {("extractor", "queries")}
    assert answer("board", "--board", RECORDED, "--track", "probe", "--access", "queries") == []
    for option, meant in {"--access": "queries", "--track": "probe", "--suite": "mini"}.items():
        assert meant in refusal("board", "--board", RECORDED, option, meant[:-1])


def test_a_rerun_entry_is_marked(tmp_path):
    add_entry(tmp_path, "claimed", noise(0))
    assert "Every entry is self-reported" in elkbench("board", "--board", tmp_path).out
    add_entry(tmp_path, "checked", noise(0), rerun=RERUN)
    text = elkbench("board", "--board", tmp_path).out
    assert "checked ✓" in text and "claimed ✓" not in text


def test_an_entrys_credits_take_one_line(tmp_path):
    add_entry(tmp_path, "short", 1 + noise(0), author="Some Lab", link="https://example.invalid/x")
    add_entry(tmp_path, "long", noise(0), author="word " * 40)
    text = elkbench("board", "--board", tmp_path).out
    assert "by Some Lab, https://example.invalid/x" in text and sum("word" in line for line in text.splitlines()) == 1


def test_a_long_name_and_many_tasks_lose_nothing_at_80_columns(tmp_path):
    tasks = {f"task-{place}": {"value": 11 + place, "low": 0, "high": 50} for place in range(30)}
    add_entry(tmp_path, "n" * 100, noise(0), tasks=tasks)
    text = elkbench("board", "--board", tmp_path).out
    assert max(map(len, text.splitlines())) <= 80 and "n" * 100 in text.replace("\n", "")
    assert all(f"{score['value']}.0" in text for score in tasks.values())


@pytest.mark.parametrize("text", HOSTILE)
def test_markup_stays_text(tmp_path, monkeypatch, text):
    monkeypatch.setenv("COLUMNS", "400")
    hostile_board(tmp_path, text)
    assert text in elkbench("board", "--board", tmp_path).out
    assert elkbench("compare", "a_b_c", "x--y", "--board", tmp_path).out.count(text) == 2


@pytest.mark.parametrize("command", [["board"], ["board", "--format", "csv"], ["compare", "a_b_c", "x--y"]])
def test_nothing_reaches_the_terminal_that_it_would_obey(tmp_path, command):
    hostile_board(tmp_path, "\x1b[2J\x1b]0;title\x07\x9b\u202e\rx")
    (tmp_path / "results" / "s" / "probe" / "\x1b[2J").mkdir()
    finished = elkbench(*command, "--board", tmp_path)
    assert finished.code == 0 and not set("\x1b\x07\x9b\u202e\r") & set(finished.out + finished.err)


def edited(**changes):
    return lambda folder: (folder / "result.json").write_text(
        json.dumps(json.loads((folder / "result.json").read_text()) | changes)
    )


DAMAGE = {
    "cut short": lambda folder: (folder / "result.json").write_text('{"name": '),
    "nested": lambda folder: (folder / "result.json").write_text("[" * 100_000),
    "not an object": lambda folder: (folder / "result.json").write_text("[]"),
    "no result": lambda folder: (folder / "result.json").unlink(),
    "newer": edited(format=99),
    "a script for a link": edited(link="javascript:alert(1)"),
    "no interval": edited(score={"value": 0.5}),
    "a vast score": edited(score={"value": 1e308, "low": -1e308, "high": 1e308}),
    "part of a suite": edited(suite={"name": "s", "version": 1, "hash": "0" * 64, "whole": False}),
    "no resamples": lambda folder: (folder / "resamples.npz").unlink(),
    "NaN resamples": lambda folder: np.savez(folder / "resamples.npz", score=np.full(2000, np.nan, np.float32)),
    "too many resamples": lambda folder: np.savez(folder / "resamples.npz", score=np.zeros(10**5, np.float32)),
    "pickled resamples": lambda folder: np.savez(folder / "resamples.npz", score=np.array([{}])),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_named_and_hides_no_other(tmp_path, damage):
    board = tmp_path / "board"
    add_entry(board, "sound", 0.5 + noise(0))
    damage(add_entry(board, "spoilt", 0.4 + noise(1)))
    finished = elkbench("board", "--board", board)
    assert finished.code == 0 and "1 sound" in finished.out and "spoilt" in finished.err
    assert elkbench("board", "--board", board, "--html", tmp_path / "site").code == 0
    page = (tmp_path / "site" / "index.html").read_text()
    assert ">sound</a>" in page and "<li>s/probe/spoilt</li>" in page and str(tmp_path) not in page


def test_an_edited_entry_cannot_change_the_headings(tmp_path):
    for name in "bc":
        add_entry(tmp_path, name, noise(0))
    add_entry(tmp_path, "a", 1 + noise(0), metric="forged", task="forged")
    assert "forged" not in elkbench("board", "--board", tmp_path).out


def test_a_board_of_1000_entries(tmp_path):
    board = tmp_path / "board"
    first = add_entry(board, "entry-0", noise(0))
    for place in range(1, 1000):
        edited(name=f"entry-{place}")(shutil.copytree(first, first.with_name(f"entry-{place}")))
    assert elkbench("board", "--board", board).out.count("1–1000 entry-") == 1000
    assert len(answer("board", "--board", board, "--html", tmp_path / "site")) == 1000
    assert len(list((tmp_path / "site" / "entries").rglob("*.html"))) == 1000
