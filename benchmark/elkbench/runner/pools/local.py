"""A pool on this machine: a loky process for each worker, or for a single one, a thread of this process."""

import os
import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import choosing_device
from elkbench.common.progress import hide_progress
from elkbench.runner.pools import cores, thread_limits
from elkbench.runner.pools.dispatch import PoolWorker, WorkerLost


class _InThread(PoolWorker):
    def __init__(self, job: Callable[[Any], Any], device: str) -> None:
        self._job = job
        self._device = device

    def __call__(self, item: Any) -> Any:
        with choosing_device(self._device):
            return self._job(item)


class _InProcess(PoolWorker):
    """Each has an executor of its own, so that one's death costs no other its item."""

    def __init__(self, job: Callable[[Any], Any], threads: int) -> None:
        self._job = job
        self._threads = threads
        self._executor: Any = None

    def start(self) -> None:
        self._executor = ProcessPoolExecutor(1, initializer=_set_up, env=thread_limits(self._threads))

    def __call__(self, item: Any) -> Any:
        try:
            return self._executor.submit(self._job, item).result()
        except BrokenProcessPool:
            raise WorkerLost("its process ended") from None

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    interrupt = close


def _set_up() -> None:
    def end_with(parent: psutil.Process) -> None:
        parent.wait()
        os._exit(1)

    os.setsid()  # Ctrl-C is for the command
    os.dup2(2, 1)  # stdout holds the command's answer alone
    threading.Thread(target=end_with, args=[psutil.Process().parent()], daemon=True).start()
    keep_freed_memory()
    hide_progress()


def local_pool(job: Callable[[Any], Any], count: int, device: str) -> list[PoolWorker]:
    here = _InThread(job, device)
    return [here] if count == 1 else [_InProcess(here, max(1, cores() // count)) for _ in range(count)]
