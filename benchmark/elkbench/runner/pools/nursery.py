"""A process that imports a module once, and forks a worker for each order: torch takes a second, and a fork does not.

Between the two stands a keeper. When the worker ends, or its owner hangs up or dies, the keeper ends all that the
worker has started. A thread in the worker could be starved of its turn.
"""

import contextlib
import ctypes
import fcntl
import gc
import importlib
import json
import os
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable

import psutil

_DEATH_SIGNAL, _ADOPT_ORPHANS = 1, 36  # from linux/prctl.h
PIPE_BYTES = 2**20  # a batch of queries goes through in one piece


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def _fork(work: Callable[[], None]) -> int:
    if child := os.fork():
        return child
    try:
        os.setsid()
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _work(module: str, reading: int, writing: int, owner: socket.socket) -> None:
    owner.close()
    _prctl(_DEATH_SIGNAL, signal.SIGKILL)
    for pipe in (reading, writing):
        os.set_inheritable(pipe, False)
        if sys.platform == "linux":
            with contextlib.suppress(PermissionError):  # a user's pipes have a quota
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    importlib.invalidate_caches()
    importlib.import_module(module).main(reading, writing)


def _keep(module: str, reading: int, writing: int, log: int, line: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    owner = socket.socket(fileno=line)
    with owner.makefile("rb") as stream:
        if not (said := stream.readline()).endswith(b"\n"):
            return
    order = json.loads(said)
    os.environ.clear()
    os.environ.update(order["environment"])
    os.chdir(order["folder"])
    tempfile.tempdir = None
    # What the worker prints goes to the owner's stderr, and it has no input.
    for source, stream_number in ((os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
        os.dup2(source, stream_number)
    os.close(log)
    _prctl(_ADOPT_ORPHANS, 1)
    worker = _fork(lambda: _work(module, reading, writing, owner))
    os.close(reading)
    os.close(writing)

    def await_hang_up() -> None:
        with contextlib.suppress(OSError):
            owner.sendall(b"%d\n" % worker)
            owner.recv(1)
        _kill_all(worker)

    threading.Thread(target=await_hang_up, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            _kill_all(worker)
            os.wait()
    with contextlib.suppress(OSError):
        owner.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))


def _kill_all(worker: int) -> None:
    for member in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            member.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main(module: str) -> None:
    if sys.platform == "linux":  # macOS's frameworks do not survive a fork, so there each worker imports them itself
        gc.disable()
        importlib.import_module(module)
        gc.freeze()  # so that no collection goes through all of torch
        gc.enable()
    signal.signal(signal.SIGCHLD, _reap)
    orders = socket.socket(fileno=0)
    with contextlib.suppress(OSError):
        while descriptors := socket.recv_fds(orders, 1, 4)[1]:
            _fork(lambda: _keep(module, *descriptors))
            for descriptor in descriptors:
                os.close(descriptor)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)  # without unloading torch, which takes as long as much else


if __name__ == "__main__":
    main(sys.argv[1])
