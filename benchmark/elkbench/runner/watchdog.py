"""A thread that ends a worker which runs out of time or memory, and leaves none of its processes behind."""

import contextlib
import math
import os
import signal
import threading
import time

import psutil

from elkbench.runner.pools.family import Family

TICK_SECONDS = 0.1
GRACE_SECONDS = 2
RESERVED_MEMORY_SHARE = 0.03


class Watchdog(threading.Thread):
    def __init__(self, family: Family) -> None:
        super().__init__(daemon=True)
        self.family, self.deadline = family, math.inf
        self.verdict: str | None = None
        self._finished = threading.Event()

    def run(self) -> None:
        while not self._finished.wait(TICK_SECONDS):
            if time.monotonic() > self.deadline:
                self.verdict = "timeout"
                if pid := self.family.pid:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGUSR1)  # lets it say where it is
                self._finished.wait(GRACE_SECONDS)
            elif self._eats_memory():
                self.verdict = "out of memory"
            if self.verdict:
                self.family.kill()
                return

    def finish(self) -> None:
        self._finished.set()
        self.join()

    def _eats_memory(self) -> bool:
        """Whether the machine is nearly out of memory, the workers hold much of it, and this one the most."""
        memory = psutil.virtual_memory()
        if memory.available > RESERVED_MEMORY_SHARE * memory.total:
            return False
        held = {each: each._held() for each in threading.enumerate() if isinstance(each, Watchdog)}
        return sum(held.values()) > memory.total / 4 and held[self] == max(held.values())

    def _held(self) -> int:
        if (pid := self.family.pid) is None:
            return 0
        with contextlib.suppress(psutil.Error):
            worker = psutil.Process(pid)
            return sum(member.memory_info().rss for member in [worker, *worker.children(recursive=True)])
        return 0
