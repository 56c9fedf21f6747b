"""What a track can ask of a call."""

import pytest

from elkbench.errors import CellFailure
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import find_target

METHOD = """
    import ctypes, numpy, pyarrow, random, threading, time
    calls = []
    class Mine(Extractor):
        count = 0
        def extract(self): ...
        def remember(self):
            self.count += 1
            calls.append(1)
            return [self.count, len(calls)]
        def start_thread(self):
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        def draw(self, library):
            return [[lambda: 0, random.random, numpy.random.rand, lambda: torch.rand(())][library]()]
        def crash(self):
            ctypes.string_at(0)
"""


@pytest.fixture
def worker(write_method):
    with WorkerProcess(find_target(str(write_method(METHOD)))) as worker:
        worker.begin(0, 60, "cpu")
        yield worker


def test_a_call_on_a_copy_leaves_the_method_as_it_was(worker):
    assert [worker.call("remember", on_copy=each).array.tolist() for each in (True, True, False)] == [[1, 1]] * 3
    worker.call("start_thread", returns=False)
    assert [worker.call("remember", on_copy=True).array[0] for _ in range(2)] == [2, 2]


def test_a_crash_of_a_copy_shows_its_line(worker):
    with pytest.raises(CellFailure, match=r"Segmentation fault.*\n.*in crash"):
        worker.call("crash", on_copy=True)


def test_a_call_says_whether_it_drew_random_numbers(worker):
    assert [worker.call("draw", library).usage["drew"] for library in range(4)] == [False, True, True, True]
