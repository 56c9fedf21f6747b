"""A child process that takes all of its descendants with it, even when its parent is killed."""

import contextlib
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Mapping

import psutil


class Family:
    """`python -m module`, with pipes on its input and output, and whatever it starts."""

    def __init__(self, module: str, environment: Mapping[str, str], folder: str | None = None) -> None:
        # A descendant can leave the process group and outlive its parent, but it inherits this variable.
        self._mark = f"ELKBENCH_FAMILY_{uuid.uuid4().hex}"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**environment, self._mark: "1"},
            cwd=folder,
            start_new_session=True,
            pipesize=2**20,  # a batch of queries goes through in one piece
        )
        assert self.process.stdout and self.process.stdin
        self.reader, self.writer = self.process.stdout, self.process.stdin
        # The guard's input ends when this process does, however that happens; a line dismisses it. It waits in a
        # subshell, because Ray kills the direct children of a worker that it stops.
        script = 'exec 3<&0; (read _ <&3 || exec "$@") & wait'
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", script, "guard", sys.executable, "-P", __file__, *self._identity],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def _identity(self) -> tuple[str, str]:
        return str(self.process.pid), self._mark

    def kill(self) -> None:
        _kill(*self._identity)

    def close(self) -> int:
        """End them all, and return the child's exit status."""
        self.kill()
        self._guard.communicate(b"\n")
        for pipe in (self.reader, self.writer):
            with contextlib.suppress(OSError):
                pipe.close()
        return self.process.wait()


def private_pipes() -> tuple[int, int]:
    """In the child: its input and output, moved to where prints and reads of the standard streams miss them."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _kill(leader: str, mark: str) -> None:
    members = []
    with contextlib.suppress(psutil.Error):
        members += psutil.Process(int(leader)).children(recursive=True)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(int(leader), signal.SIGKILL)
    members += [each for each in psutil.process_iter(["environ"]) if mark in (each.info["environ"] or ())]
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()


if __name__ == "__main__":
    _kill(*sys.argv[1:])
