"""The leaderboard in this repository."""

from elkbench.suites.model import load_suite
from elkbench_baselines import BASELINES
from support.commands import ROOT, answer, elkbench

BOARD = ROOT / "leaderboard"


def recorded():
    return {row["name"]: row for row in answer("board", "--board", BOARD, "--suite", "mini")}


def test_every_baseline_is_recorded_on_todays_suite():
    assert set(BASELINES) <= set(recorded())
    assert {row["suite_hash"] for row in recorded().values()} == {load_suite("mini").hash()}


def test_every_entry_agrees_with_its_predictions():
    assert [entry["faults"] for entry in answer("verify", "--board", BOARD) if not entry["ok"]] == []


def test_text_alone_cannot_solve_the_many_names_tasks():
    tasks = recorded()["text-detector"]["tasks"]
    assert all(tasks[spec.name]["value"] < 0.6 for spec in load_suite("mini").quirky if spec.many_names)
    assert tasks["comparison"]["value"] > 0.99  # where Bob is always Bob, it can


def test_the_board_fits_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = elkbench("board", "--board", BOARD).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert all(any(name in line.split() for line in lines) for name in BASELINES)
