"""A thread that ends a worker which runs out of time or memory."""

import contextlib
import math
import os
import signal
import threading
import time

import psutil

from elkbench.runner.process_tree import ProcessTree

TICK_SECONDS = 0.1
GRACE_SECONDS = 2
RESERVED_MEMORY_SHARE = 0.03


class Watchdog(threading.Thread):
    def __init__(self, tree: ProcessTree) -> None:
        super().__init__(daemon=True)
        self.tree = tree
        self.deadline = math.inf
        self.verdict: str | None = None
        self._finished = threading.Event()

    def run(self) -> None:
        while not self._finished.wait(TICK_SECONDS):
            if time.monotonic() > self.deadline:
                self.verdict = "timeout"
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.tree.pid, signal.SIGUSR1)  # lets it say where it is
                self._finished.wait(GRACE_SECONDS)
            elif self._eats_memory():
                self.verdict = "out of memory"
            if self.verdict:
                self.tree.kill()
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
        with contextlib.suppress(psutil.Error):
            return sum(member.memory_info().rss for member in psutil.Process(self.tree.pid).children(recursive=True))
        return 0
