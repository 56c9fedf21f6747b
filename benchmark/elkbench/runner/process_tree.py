"""Starting a worker from the standard library's forkserver, and ending it with all that it has started.

The forkserver's child is a supervisor, and the worker is the supervisor's child. When the worker ends, or the parent
hangs up or dies, the supervisor kills every descendant. A thread in the worker could not: native code can starve it.
This imports little, so that torch loads in the forkserver while the rest of a command loads in the parent.
"""

import contextlib
import ctypes
import fcntl
import functools
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from multiprocessing import connection, forkserver
from pathlib import Path
from typing import Any

import psutil

from elkbench.errors import TOKEN_VARIABLE
from elkbench.runner.pools import thread_limits

FORK_IS_SAFE = sys.platform == "linux"  # macOS's frameworks, MPS among them, do not survive a fork
PIPE_BYTES = 2**20  # a batch of queries goes through in one piece
SIGNALLED = 128  # as in a shell, a process that a signal ended has this status plus the signal's number
_WORKER = "elkbench.runner.worker"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36  # from linux/prctl.h
_starting = threading.Lock()


@contextlib.contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables, or with None unset them, for the processes that are started within the block."""
    before = {name: os.environ.get(name) for name in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _worker_variables() -> dict[str, str | None]:
    tokens = {name: None for name in os.environ if TOKEN_VARIABLE.match(name)}
    return {
        **tokens,
        **thread_limits(1),
        "HF_TOKEN_PATH": os.devnull,
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",  # pyarrow's, which would keep a worker from forking
    }


def start_forkserver() -> forkserver.ForkServer:
    """Return at once. The server is not multiprocessing's shared one, which a user's own pools may need as it is."""
    with _starting:
        return _forkserver(os.getpid())


@functools.cache
def _forkserver(owner: int) -> forkserver.ForkServer:
    server = forkserver.ForkServer()
    server.set_forkserver_preload(["elkbench.runner.preload"])
    start_method = multiprocessing.get_start_method(allow_none=True)
    with environment(_worker_variables() | {"PYTHONSAFEPATH": "1"}):  # a user's random.py is not the library's
        server.ensure_running()
    multiprocessing.set_start_method(start_method, force=True)  # which stays the user's to choose
    return server


class ProcessTree:
    """A worker that works in `folder`, with its descendants. `writer` and `reader` are the pipes to it."""

    def __init__(self, folder: str | None) -> None:
        their_input, writing = os.pipe()
        reading, their_output = os.pipe()
        self.writer = os.fdopen(writing, "wb")
        self.reader = os.fdopen(reading, "rb")
        with os.fdopen(their_input, "rb"), os.fdopen(their_output, "wb"):
            status, lifeline = start_forkserver().connect_to_new_process([their_input, their_output, 2])
        self._status = os.fdopen(status, "rb")
        self._lifeline = os.fdopen(lifeline, "wb")
        # Process.start would send the same two pickles, but with an order to run the user's script again.
        supervisor = _Supervisor({**os.environ, **_worker_variables()}, folder or str(Path.cwd()))
        self._lifeline.write(pickle.dumps({}) + pickle.dumps(supervisor))
        self._lifeline.flush()
        self.pid = forkserver.read_signed(status)  # the supervisor's

    def has_ended(self, wait: float = 0) -> bool:
        return bool(connection.wait([self._status.fileno()], wait))

    def kill(self) -> None:
        """From any thread."""
        self._lifeline.close()

    def close(self) -> int:
        """End them all, and return the worker's exit status, or minus the number of the signal that ended it."""
        self.kill()
        try:
            status: int = forkserver.read_signed(self._status.fileno())
        except EOFError:  # the forkserver itself was killed
            _forkserver.cache_clear()
            status = -signal.SIGKILL
        for pipe in (self.reader, self.writer, self._status):
            with contextlib.suppress(OSError):
                pipe.close()
        return SIGNALLED - status if status - SIGNALLED in signal.valid_signals() else status


class _Supervisor:
    """Arrives in the forkserver's child as the `Process` to run there."""

    def __init__(self, variables: Mapping[str, str | None], folder: str) -> None:
        self._arguments = variables, folder, FORK_IS_SAFE

    def __reduce__(self) -> tuple[Any, ...]:
        return multiprocessing.Process, (None, _supervise, None, self._arguments)


def _supervise(variables: Mapping[str, str | None], folder: str, fork_is_safe: bool) -> None:
    reading, writing, log = forkserver.get_inherited_fds() or []
    os.environ.clear()
    _set_variables(variables)
    os.chdir(folder)
    tempfile.tempdir = None
    os.dup2(log, 1)  # what the method prints goes to the parent's stderr
    os.dup2(log, 2)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    worker = os.fork()
    if not worker:
        _become_worker(reading, writing, fork_is_safe)
        os._exit(0)
    os.close(reading)
    os.close(writing)

    def await_hang_up() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        _kill_descendants(worker)

    threading.Thread(target=await_hang_up, daemon=True).start()
    status = wait_for_child(worker)
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            _kill_descendants(worker)
            os.wait()
    os._exit(status)


def _become_worker(reading: int, writing: int, fork_is_safe: bool) -> None:
    os.setsid()
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if not fork_is_safe:
        os.set_inheritable(reading, True)
        os.set_inheritable(writing, True)
        code = f"from {_WORKER} import main; main({reading}, {writing})"
        os.execv(sys.executable, [sys.executable, "-P", "-c", code])
    if sys.platform == "linux":
        with contextlib.suppress(PermissionError):  # a user's pipes have a quota
            fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    importlib.invalidate_caches()
    importlib.import_module(_WORKER).main(reading, writing)


def wait_for_child(child: int) -> int:
    """Its exit status. Meanwhile, the signal that a method's time is up is passed on to it."""
    handler = signal.signal(signal.SIGUSR1, lambda number, _: os.kill(child, number))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.signal(signal.SIGUSR1, handler)
    return SIGNALLED - status if status < 0 else status


def _kill_descendants(worker: int) -> None:
    for member in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            member.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))
