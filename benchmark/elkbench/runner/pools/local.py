"""Workers on this machine: a process for each, or for a single one, a thread of this process."""

import contextlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import choosing_device
from elkbench.common.progress import hide_progress
from elkbench.runner.pools import cores, thread_limits
from elkbench.runner.pools.family import Family
from elkbench.runner.pools.scheduling import Lane, Lost


class Hosted(Lane[Any, Any]):
    """A job where it runs."""

    def __init__(self, job: Callable[[Any], Any], device: str) -> None:
        self.job, self.device = job, device

    def __call__(self, item: Any) -> Any:
        with choosing_device(self.device):
            return self.job(item)

    def close(self) -> None:
        getattr(self.job, "close", lambda: None)()

    def answer(self, item: Callable[[], Any]) -> bytes:
        """For `unpack`, in another process."""
        try:
            return bytes(cloudpickle.dumps((self(item()), None)))
        except Exception as error:
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            return bytes(cloudpickle.dumps((None, error)))


def unpack(answer: tuple[Any, Exception | None]) -> Any:
    result, error = answer
    if error:
        raise error
    return result


class ProcessLane(Lane[Any, Any]):
    def __init__(self, hosted: bytes, threads: int) -> None:
        self._hosted, self._threads = hosted, threads
        self._family: Family | None = None

    def start(self) -> None:
        self.close()
        self._family = Family(__name__, {**os.environ, **thread_limits(self._threads)})
        self._exchange(pickle.dumps(sys.path) + self._hosted)

    def __call__(self, item: Any) -> Any:
        return unpack(self._exchange(cloudpickle.dumps(item)))

    def _exchange(self, message: bytes) -> Any:
        assert self._family
        try:
            self._family.writer.write(message)
            self._family.writer.flush()
            return pickle.load(self._family.reader)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Lost("its process ended") from None

    def interrupt(self) -> None:
        if family := self._family:
            family.kill()

    def close(self) -> None:
        family, self._family = self._family, None
        if family:
            family.close()


def local_lanes(job: Callable[[Any], Any], count: int, device: str) -> list[Lane[Any, Any]]:
    if count == 1:
        return [Hosted(job, device)]
    hosted = cloudpickle.dumps(Hosted(job, device))
    return [ProcessLane(hosted, max(1, cores() // count)) for _ in range(count)]


def main(reading: int, writing: int) -> None:
    keep_freed_memory()
    hide_progress()
    with contextlib.suppress(EOFError, BrokenPipeError), os.fdopen(reading, "rb") as reader:
        writer = os.fdopen(writing, "wb")
        sys.path[:] = pickle.load(reader)
        hosted, reply = pickle.load(reader), pickle.dumps("ready")
        while True:
            writer.write(reply)
            writer.flush()
            reply = hosted.answer(lambda: pickle.load(reader))
