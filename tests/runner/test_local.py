import os
import signal
import threading
import time

import psutil
import pytest

from elkbench import chosen_device
from elkbench.common.progress import progress
from elkbench.errors import CellFailure, InputError
from elkbench.runner.pools import Engine
from elkbench.runner.pools.dispatch import PoolWorker, WorkerLost, dispatch


class Fake(PoolWorker):
    def __init__(self, job):
        self.job, self.seen = job, []

    def __call__(self, item):
        self.seen.append(item)
        return self.job(item)


def test_workers_are_processes_that_end_with_the_map_and_a_killed_ones_item_is_tried_again(tmp_path):
    def job(number):
        if number == 2 and not (tmp_path / "once").exists():
            (tmp_path / "once").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        print("noise")
        return number**2, os.getpid()

    found = dict(Engine(workers=2).map(job, range(6)))
    assert [found[number][0] for number in range(6)] == [0, 1, 4, 9, 16, 25] and (tmp_path / "once").exists()
    assert not any(psutil.pid_exists(pid) for _, pid in found.values())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_jobs_error_reaches_the_caller(workers):
    def job(_):
        raise CellFailure("status", "message")

    with pytest.raises(CellFailure, match="message") as raised:
        list(Engine(workers=workers).map(job, [1, 2]))
    assert raised.value.status == "status"


def test_a_job_has_the_chosen_device():
    assert list(Engine(workers=1).map(lambda _: chosen_device(), [0], device="cpu:0")) == [(0, "cpu:0")]


def test_a_group_stays_on_one_worker():
    together = threading.Barrier(2, timeout=20)
    workers = [Fake(lambda _: together.wait()) for _ in range(2)]
    list(dispatch(workers, ["a1", "a2", "b1", "a3", "b2", "b3"], groups="aababb"))
    assert sorted(worker.seen for worker in workers) == [["a1", "a2", "a3"], ["b1", "b2", "b3"]]


def test_an_item_that_always_kills_its_worker_is_given_up():
    def job(item):
        if item == "bad":
            raise WorkerLost("gone")
        return item

    assert dict(dispatch([Fake(job)], ["bad", "good"], lost="BAD")) == {0: "BAD", 1: "good"}
    with pytest.raises(CellFailure, match="died 3 times"):
        list(dispatch([Fake(job)], ["bad"]))


def test_work_in_a_thread_stops_when_the_caller_does():
    threads = []

    def job(endless):
        threads.append(threading.current_thread())
        with progress("waiting", 1) as advance:
            while endless:
                time.sleep(0.01)
                advance(0)

    results = dispatch([Fake(job), Fake(job)], [True, False])
    assert next(results) == (1, None)
    results.close()
    assert threads and not any(thread.is_alive() for thread in threads)


@pytest.mark.parametrize(
    ("cpu", "memory", "threads", "expected"),
    [("max 100000", "max", "", 40), ("250000 100000", "max", "", 3), ("max 100000", "5000", "", 5), ("", "", "2", 2)],
)
def test_a_containers_limits_set_the_number_of_workers(tmp_path, monkeypatch, cpu, memory, threads, expected):
    (tmp_path / "cpu.max").write_text(cpu)
    (tmp_path / "memory.max").write_text(memory)
    monkeypatch.setattr("elkbench.runner.pools.CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert [Engine().local_workers(40, device, 1000) for device in ("cpu", "cuda")] == [expected, 1]


def test_an_address_needs_ray():
    with pytest.raises(InputError, match="--engine ray"):
        Engine(address="127.0.0.1:1")
