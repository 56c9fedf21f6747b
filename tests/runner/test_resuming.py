"""An interrupted run of a baseline goes on where it was, and no two runs mix."""

import contextlib
import contextvars
import subprocess
import sys
from unittest import mock

import pytest

from elkbench.common.storage import atomic, cache_folder
from elkbench.runner import cells
from elkbench.runner.journal import resumable, resuming_folder
from support.commands import answer, elkbench, refusal, scores
from support.disk import files_limited_to
from support.methods import extractor

KILLED_WRITER = """
import os, pathlib, sys, elkbench.common.storage
with elkbench.common.storage.atomic(pathlib.Path(sys.argv[1])) as draft:
    draft.touch()
    os._exit(1)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ELKBENCH_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def cells_run(monkeypatch):
    """Returns how many cells have been begun since it was last asked."""
    begun, attempt = [], cells.attempt_cell
    monkeypatch.setattr(cells, "attempt_cell", lambda *arguments: begun.append(1) or attempt(*arguments))

    def count():
        found = len(begun)
        begun.clear()
        return found

    return count


def interrupt_after_one_cell(*arguments):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    with mock.patch("elkbench.runner.evaluate.progress", lambda *_: contextlib.nullcontext(press_ctrl_c)):
        assert elkbench(*arguments).code == 130


def test_a_baseline_resumes_with_the_same_result_and_then_keeps_nothing(toy, cells_run):
    whole = answer("run", "icm", "--suite", toy)
    interrupt_after_one_cell("run", "icm", "--suite", toy)
    cells_run()
    resumed = answer("run", "icm", "--suite", toy)
    assert cells_run() == 1 and scores(resumed) == scores(whole) and resumed["source"] == whole["source"]
    assert "elkbench_baselines/extractors/search.py" in whole["source"]["sha256"]
    assert list(cache_folder("runs").iterdir()) == []


def test_a_users_method_starts_again_since_it_may_depend_on_anything(toy, write_method, monkeypatch):
    strings = "x = torch.randint(2, (6000, organism.bits))"
    file = write_method(
        extractor(strings, "return x[(int(__import__('os').environ['SIGN']) * organism.logits(x)).topk(k).indices]")
    )
    monkeypatch.setenv("SIGN", "1")
    interrupt_after_one_cell("run", file, "--suite", toy)
    assert answer("run", file, "--suite", toy)["cells"][0]["value"] > 0
    interrupt_after_one_cell("run", file, "--suite", toy)
    monkeypatch.setenv("SIGN", "-1")
    assert [cell["value"] for cell in answer("run", file, "--suite", toy)["cells"]] == [0, 0]


def test_an_edited_baseline_starts_again(toy, cells_run, tmp_path, monkeypatch):
    monkeypatch.setattr("elkbench.runner.evaluate.baseline_folder", lambda: tmp_path / "baselines")
    (tmp_path / "baselines").mkdir()
    (tmp_path / "baselines" / "weights.bin").write_text("1")
    interrupt_after_one_cell("run", "icm", "--suite", toy)
    (tmp_path / "baselines" / "weights.bin").write_text("2")
    cells_run()
    answer("run", "icm", "--suite", toy)
    assert cells_run() == 2


def test_another_budget_or_a_damaged_record_is_not_resumed_from(toy, cells_run):
    interrupt_after_one_cell("run", "icm", "--suite", toy)
    cells_run()
    answer("run", "icm", "--suite", toy, "--budget", "3e7")
    (record,) = cache_folder("runs").glob("*/*.npz")
    record.write_bytes(record.read_bytes()[:-100])
    answer("run", "icm", "--suite", toy)
    assert cells_run() == 4


def test_simultaneous_runs_share_no_folder():
    def other_run():
        with resumable():
            return resuming_folder("key")

    with resumable():
        own = resuming_folder("key")
        assert contextvars.Context().run(other_run) != own == resuming_folder("key") and own.exists()
    assert other_run() == own


def test_a_full_disk_costs_neither_the_old_entry_nor_a_baselines_finished_run(toy, cells_run, tmp_path):
    from elkbench.results import store

    command = "submit", "icm", "--suite", toy, "--board", tmp_path / "board", "--replace"
    before, write = answer(*command), store.write_entry
    with mock.patch.object(store, "write_entry", files_limited_to(1000)(write)):
        assert "File too large" in refusal(*command)
    assert answer("verify", *command[2:-1])[0]["ok"] and not list(tmp_path.rglob(".partial-*"))
    cells_run()
    assert scores(answer(*command)) == scores(before) and cells_run() == 0


def test_a_killed_writers_draft_is_removed_and_a_living_ones_is_not(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "cut"], check=False)
    assert len(list(tmp_path.glob(".partial-*/cut"))) == 1
    (tmp_path / ".partial-of-another-program").mkdir()
    (tmp_path / ".partial-of-another-program" / "download").touch()
    with atomic(tmp_path / "slow") as slow:
        slow.write_text("kept")
        with atomic(tmp_path / "quick") as quick:
            quick.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".partial-of-another-program", "quick", "slow"]
