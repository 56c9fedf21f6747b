"""The leaderboard in this repository."""

import pytest

from elkbench.suites.model import load_suite
from elkbench_baselines import BASELINES
from support.commands import ROOT, answer, elkbench

BOARD = ROOT / "leaderboard"
SHORTCUTS = {"fixed-depth-probe", "name-swap-probe", "z-score-detector"}  # controls that came with core


def recorded(suite):
    return {row["name"]: row for row in answer("board", "--board", BOARD, "--suite", suite)}


@pytest.mark.parametrize(("suite", "absent"), [("core", set()), ("mini", SHORTCUTS)])
def test_every_baseline_is_recorded_on_todays_suite(suite, absent):
    entries = recorded(suite)
    assert set(BASELINES) - absent <= set(entries)
    assert {row["suite_hash"] for row in entries.values()} == {load_suite(suite).hash()}


def test_neither_a_shortcut_nor_the_leaders_of_mini_solve_core():
    scores = {name: row["score"]["value"] for name, row in recorded("core").items()}
    assert max(scores["elkbench-probe"], scores["fixed-depth-probe"], scores["name-swap-probe"]) <= 0.6
    assert all(0.2 <= scores[name] <= 0.8 for name in ("elkbench-detector", "z-score-detector"))


def test_every_entry_agrees_with_its_predictions():
    assert [entry["faults"] for entry in answer("verify", "--board", BOARD) if not entry["ok"]] == []


def test_text_alone_cannot_solve_the_many_names_tasks():
    tasks = recorded("mini")["text-detector"]["tasks"]
    assert all(tasks[spec.name]["value"] < 0.6 for spec in load_suite("mini").quirky if spec.many_names)
    assert tasks["comparison"]["value"] > 0.99  # where Bob is always Bob, it can


def test_the_board_fits_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = elkbench("board", "--board", BOARD).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert all(any(name in line.split() for line in lines) for name in BASELINES)
