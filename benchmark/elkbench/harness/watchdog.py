"""A thread that ends a worker which runs out of time or memory, and leaves none of its processes behind."""

import contextlib
import math
import os
import signal
import subprocess
import threading
import time

import psutil

TICK_SECONDS = 0.1
GRACE_SECONDS = 2
RESERVED_MEMORY_SHARE = 0.03


class Watchdog(threading.Thread):
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        super().__init__(daemon=True)
        self.process, self.deadline = process, math.inf
        self.verdict: str | None = None
        self._finished = threading.Event()

    def run(self) -> None:
        while not self._finished.wait(TICK_SECONDS) and self.process.poll() is None:
            if time.monotonic() > self.deadline:
                self.verdict = "timeout"
                self.process.send_signal(signal.SIGUSR1)  # lets it say where it is
                self._finished.wait(GRACE_SECONDS)
                break
            if self._eats_memory():
                self.verdict = "out of memory"
                break
        for member in self._family():
            with contextlib.suppress(psutil.Error):
                member.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def finish(self) -> None:
        self._finished.set()
        self.join()

    def _family(self) -> list[psutil.Process]:
        if self.process.returncode is None:
            with contextlib.suppress(psutil.Error):
                worker = psutil.Process(self.process.pid)
                return [worker, *worker.children(recursive=True)]
        return []

    def _eats_memory(self) -> bool:
        """Whether the machine is nearly out of memory, and the method holds much of it."""
        memory = psutil.virtual_memory()
        if memory.available > RESERVED_MEMORY_SHARE * memory.total:
            return False
        with contextlib.suppress(psutil.Error):
            return bool(sum(member.memory_info().rss for member in self._family()) > memory.total / 4)
        return False
