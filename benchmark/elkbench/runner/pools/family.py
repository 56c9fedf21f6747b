"""A process that starts at once and takes all of its descendants with it, even when its owner is killed."""

import atexit
import contextlib
import json
import os
import re
import resource
import selectors
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

# Variables that count only if they are set before Python or a numerical library is loaded.
_READ_AT_START = re.compile(r"PYTHON|(PY)?TORCH|[GK]?O?MP_|MKL|OPENBLAS|(DY)?LD_|CUDA|ATEN|(ONE)?DNN|NPY|LANG|LC_")


class Family:
    """A process in `module.main(reading, writing)`, the far ends of `writer` and `reader`. See nursery.py."""

    def __init__(self, module: str, environment: Mapping[str, str], folder: str | None = None) -> None:
        (their_input, writing), (reading, their_output) = os.pipe(), os.pipe()
        self.reader, self.writer = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
        self._keeper, theirs = socket.socketpair()
        self._heard, self._ended, self._listening = b"", False, threading.Lock()
        order = json.dumps({"environment": dict(environment), "folder": folder or str(Path.cwd())}).encode() + b"\n"
        with theirs, os.fdopen(their_input, "rb"), os.fdopen(their_output, "wb"):
            _NURSERIES.order(self, module, environment, [their_input, their_output, 2, theirs.fileno()])
        with contextlib.suppress(OSError):  # a nursery that has died shows as a process that has
            self._keeper.sendall(order)

    @property
    def pid(self) -> int | None:
        """None until it has started."""
        return next(iter(self._told(0)), None)

    def status(self, wait: float | None = 0) -> int | None:
        """The exit status, once every descendant has ended too."""
        told = self._told(wait)
        return None if not self._ended else told[1] if len(told) == 2 else -signal.SIGKILL if told else 1

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._keeper.shutdown(socket.SHUT_WR)

    def close(self) -> int:
        """End them all, and return the exit status."""
        self.kill()
        _NURSERIES.served = self.pid is not None
        status = self.status(None if self.pid else 0)
        for end in (self.reader, self.writer, self._keeper):
            with contextlib.suppress(OSError):
                end.close()
        self._ended = True
        _NURSERIES.living.discard(self)
        return -signal.SIGKILL if status is None else status

    def _told(self, wait: float | None) -> list[int]:
        """The keeper says the process's id, and at the end its status."""
        with self._listening, selectors.DefaultSelector() as ready:
            if not self._ended:
                ready.register(self._keeper, selectors.EVENT_READ)
            while not self._ended and ready.select(wait):
                try:
                    said = self._keeper.recv(64)
                except OSError:
                    said = b""
                self._heard, self._ended = self._heard + said, not said
        return [int(line) for line in self._heard.split(b"\n")[:-1]]


class _Nurseries:
    """One for each module and way of starting it."""

    def __init__(self) -> None:
        self.living: set[Family] = set()
        self.served = False
        self._open: dict[str, tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._lock = threading.RLock()

    def order(self, family: Family, module: str, environment: Mapping[str, str], descriptors: list[int]) -> None:
        with self._lock:
            socket.send_fds(self.line_to(module, environment), [b"+"], descriptors)
            self.living.add(family)

    def line_to(self, module: str, environment: Mapping[str, str]) -> socket.socket:
        early = sorted(pair for pair in environment.items() if _READ_AT_START.match(pair[0]))
        key = repr([module, early, *map(resource.getrlimit, (resource.RLIMIT_AS, resource.RLIMIT_FSIZE))])
        with self._lock:
            if key in self._open and self._open[key][0].poll() is not None:
                self._open.pop(key)[1].close()
            if key not in self._open:
                ours, theirs = socket.socketpair()
                command = [sys.executable, "-P", "-u", "-m", "elkbench.runner.pools.nursery", module]
                with theirs:
                    process = subprocess.Popen(
                        command, stdin=theirs.fileno(), stdout=2, env=environment, start_new_session=True
                    )
                self._open[key] = process, ours
            return self._open[key][1]

    def retire(self) -> None:
        with self._lock:
            while self._open and not self.living:
                process, line = self._open.popitem()[1]
                line.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2 if self.served else 0)  # else it is still importing
                process.kill()
                process.wait()


_NURSERIES = _Nurseries()
prepare_nursery = _NURSERIES.line_to
retire_nurseries = atexit.register(_NURSERIES.retire)
