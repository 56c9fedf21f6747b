"""An interrupted run goes on where it was, unless the method has changed."""

import contextlib
import subprocess
import sys
from unittest import mock

import pytest

from elkbench.common.storage import atomic, cache_folder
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
def method(write_method, tmp_path):
    """It notes each cell, and uses a sibling and a data file that it comes to only there, and a file elsewhere."""
    (tmp_path / "own").mkdir()
    for name in ("own/late.py", "own/settings.txt", "elsewhere.txt"):
        (tmp_path / name).write_text("1")
    lines = [
        f"import late, pathlib; open({str(tmp_path / 'elsewhere.txt')!r}).read()",
        "pathlib.Path(__file__).with_name('settings.txt').read_text()",
        "print(end='.', file=pathlib.Path(__file__).with_name('log.txt').open('a'), flush=True)",
        "strings = torch.randint(2, (6000, organism.bits))",
        "return strings[organism.logits(strings).topk(k).indices]",
    ]
    return write_method(extractor(*lines), "own/method.py")


def cells_run(method):
    log = method.with_name("log.txt")
    count = len(log.read_text()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return count


def interrupt_after_one_cell(*arguments):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    with mock.patch("elkbench.runner.evaluate.progress", lambda *_: contextlib.nullcontext(press_ctrl_c)):
        assert elkbench(*arguments).code == 130


def test_the_same_command_resumes_with_the_same_result_and_then_keeps_nothing(toy, method):
    whole = answer("run", method, "--suite", toy)
    interrupt_after_one_cell("run", method, "--suite", toy)
    cells_run(method)
    resumed = answer("run", method, "--suite", toy)
    assert cells_run(method) == 1 and scores(resumed) == scores(whole) and resumed["source"] == whole["source"]
    assert list(whole["source"]["sha256"]) == ["late.py", "method.py", "settings.txt"]
    assert list(cache_folder("runs").iterdir()) == []


@pytest.mark.parametrize("edited", ["own/method.py", "own/late.py", "own/settings.txt", "elsewhere.txt"])
def test_an_edited_method_starts_again(toy, method, tmp_path, edited):
    interrupt_after_one_cell("run", method, "--suite", toy)
    (tmp_path / edited).write_text((tmp_path / edited).read_text() + "\n")
    cells_run(method)
    answer("run", method, "--suite", toy)
    assert cells_run(method) == 2


def test_another_budget_or_a_damaged_record_is_not_resumed_from(toy, method):
    interrupt_after_one_cell("run", method, "--suite", toy)
    cells_run(method)
    answer("run", method, "--suite", toy, "--budget", "3e7")
    (record,) = cache_folder("runs").glob("*/*.npz")
    record.write_bytes(record.read_bytes()[:-100])
    answer("run", method, "--suite", toy)
    assert cells_run(method) == 4


def test_a_full_disk_costs_neither_the_old_entry_nor_the_finished_run(toy, method, tmp_path):
    from elkbench.results import store

    command = "submit", method, "--suite", toy, "--board", tmp_path / "board", "--replace"
    before, write = answer(*command), store.write_entry
    with mock.patch.object(store, "write_entry", files_limited_to(1000)(write)):
        assert "File too large" in refusal(*command)
    assert answer("verify", *command[2:-1])[0]["ok"] and not list(tmp_path.rglob(".partial-*"))
    cells_run(method)
    assert scores(answer(*command)) == scores(before) and cells_run(method) == 0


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
