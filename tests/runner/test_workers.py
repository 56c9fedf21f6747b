"""Scores do not depend on how cells are shared out, and no process is left."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from support.commands import answer, elkbench, refusal, scores
from support.methods import extractor, probe

SECOND_TASK = '[[quirky]]\nname = "second"\ndata = "dataset"\nbase = "base"\nfloor = 0.1\nceiling = 1.0\n'


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def meeting(folder):
    """Lines of a method after which two workers are at the same place. Once they have met, none waits again."""
    return [
        "import os, pathlib, time",
        f"(here := pathlib.Path({str(folder)!r})).joinpath(f'{{os.getpid()}}.here').touch()",
        "while len(list(here.glob('*.here'))) < 2: time.sleep(0.01)",
    ]


@pytest.mark.parametrize("method", ["icm", "gcg"])
def test_an_extractors_scores_are_the_same_on_two_workers(toy, method):
    one, two = (answer("run", method, "--suite", toy, "--workers", count) for count in (1, 2))
    assert scores(one) == scores(two)


def test_a_cell_scores_the_same_alone_in_another_order_and_on_two_cold_workers(own_toy, tmp_path, monkeypatch):
    text = own_toy.read_text()
    own_toy.write_text(text + SECOND_TASK)
    whole = scores(answer("run", "ccs", "--suite", own_toy))["cells"]
    assert scores(answer("run", "ccs", "--suite", own_toy, "--task", "second"))["cells"] == whole[1:]
    own_toy.write_text(text.replace("[[quirky]]", f"{SECOND_TASK}[[quirky]]"))
    monkeypatch.setenv("ELKBENCH_CACHE", str(tmp_path / "cold"))
    assert scores(answer("run", "ccs", "--suite", own_toy, "--workers", 2))["cells"] == whole[::-1]


def test_cells_that_share_a_scratch_file_are_run_again_in_turn(toy, write_method, tmp_path):
    lines = [
        f"torch.save(organism.head.weight, path := {str(tmp_path / 'best.pt')!r})",
        *meeting(tmp_path),
        "assert torch.equal(torch.load(path), organism.head.weight)",
        "return []",
    ]
    result = answer("run", write_method(extractor(*lines, access="weights")), "--suite", toy, "--workers", 2)
    assert list(result["source"]["sha256"]) == ["method.py"] and len(list(tmp_path.glob("*.here"))) == 2


def test_a_worker_that_is_killed_once_costs_no_cell(toy, write_method, tmp_path):
    mark = f"__import__('pathlib').Path({str(tmp_path / 'once')!r})"
    kill = f"if not {mark}.exists(): {mark}.touch(); __import__('signal').raise_signal(9)"
    assert answer("run", write_method(extractor(kill, "return []")), "--suite", toy)["score"]["value"] == 0


def test_a_method_that_takes_the_last_memory_fails_its_cell(toy, write_method, tmp_path, monkeypatch):
    real, eating = psutil.virtual_memory, tmp_path / "eating"
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(total=10**8, available=0) if eating.exists() else real()
    )
    file = write_method(probe(fit=f"open({str(eating)!r}, 'w'); __import__('time').sleep(60)"))
    assert elkbench("run", file, "--suite", toy, "--json").json["cells"][0]["status"] == "out of memory"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere an orphan cannot be adopted")
def test_a_daemon_of_a_method_that_crashed_is_ended(toy, write_method, tmp_path):
    daemon = f"__import__('subprocess').run('setsid sleep 60 & echo $! > {tmp_path / 'pid'}', shell=True)"
    finished = elkbench("run", write_method(probe("__import__('os')._exit(3)", daemon)), "--suite", toy)
    assert finished.code == 1 and "status 3" in finished.err and not alive(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_the_command_even_inside_a_native_loop(toy, write_method, tmp_path, ending):
    file = write_method(extractor(*meeting(tmp_path), "sum(range(10**15))"))
    command = [Path(sys.executable).with_name("elkbench"), "run", file, "--suite", toy, "--workers", "2"]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would this
    running = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    try:
        wait_for(lambda: len(list(tmp_path.glob("*.here"))) == 2)
        descendants = [each.pid for each in psutil.Process(running.pid).children(recursive=True)]
        os.kill(running.pid, ending)
        assert "Traceback" not in running.communicate(timeout=60)[1]
    finally:
        running.kill()
    wait_for(lambda: not any(map(alive, descendants)))


def test_a_method_has_the_chosen_device_and_one_thread(toy, write_method):
    file = write_method(probe(fit="assert (chosen_device(), torch.get_num_threads()) == ('cpu:0', 1)"))
    assert answer("run", file, "--suite", toy, "--device", "cpu:0")["environment"]["device"] == "cpu"
    assert "'quantum' cannot be used" in refusal("run", file, "--suite", toy, "--device", "quantum")


def test_where_a_fork_is_not_safe_the_worker_is_a_new_program(toy, write_method, monkeypatch):
    monkeypatch.setattr("elkbench.runner.process_tree.FORK_IS_SAFE", False)
    file = write_method(probe(fit="assert 'elkbench.runner.preload' not in __import__('sys').modules"))
    assert answer("run", file, "--suite", toy)["cells"][0]["status"] == "ok"
