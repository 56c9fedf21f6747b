"""A worker within this very process, for `--debug`: breakpoints work, and nothing is isolated or timed out."""

import bdb
import contextlib
import os
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch

from elkbench.common.progress import without_bars
from elkbench.errors import CellFailure, InputError, redacted
from elkbench.runner.channel import Channel
from elkbench.runner.process import WorkerProcess
from elkbench.runner.process_tree import environment
from elkbench.runner.target import INSIDE_WORKER
from elkbench.runner.track import Arrays
from elkbench.runner.worker import Reply, Worker


class _DebuggedWorker(Worker):
    def failure(self, error: BaseException) -> Reply:
        if isinstance(error, KeyboardInterrupt | bdb.BdbQuit):
            raise KeyboardInterrupt from None
        if not isinstance(error, InputError):
            traceback.print_exception(error)
        return super().failure(error)


class InProcessWorker(WorkerProcess):
    """It is the worker's channel too, so that a request of the method's is a plain call."""

    in_process = True

    def __enter__(self) -> Self:
        self._worker = _DebuggedWorker(cast("Channel", self))
        self._threads = torch.get_num_threads()
        self._restore = stack = contextlib.ExitStack()
        stack.enter_context(environment({INSIDE_WORKER: "1", "ELKBENCH_DEVICE": self.device}))
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        stack.enter_context(without_bars())
        stack.enter_context(_torch_settings(self._threads))
        stack.callback(os.chdir, Path.cwd())
        stack.callback(setattr, sys, "path", sys.path.copy())
        stack.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
        sys.dont_write_bytecode = True
        stack.callback(self._worker.open(self.target))
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    def _start(self) -> None:
        pass

    def exchange(self, request: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
        with _torch_settings(self._threads):
            reply, found = self._serve(request, arrays)
        return reply, _copies(found)

    def _command(self, message: dict[str, Any], arrays: Arrays | None = None) -> tuple[dict[str, Any], Arrays]:
        started = time.monotonic()
        reply, found = self._worker.answer(message | {"device": self.device}, _copies(arrays or {}))
        self.seconds += time.monotonic() - started
        self.opened = self.opened.with_report(reply["opened"])
        if reply["type"] == "done":
            return reply, _copies(found)
        text = redacted(reply["message"])
        raise InputError(text) if reply["status"] == "bad input" else CellFailure(reply["status"], text)


def _copies(arrays: Arrays) -> Arrays:
    return {name: np.array(array) for name, array in arrays.items()}


@contextlib.contextmanager
def _torch_settings(threads: int) -> Iterator[None]:
    """torch's defaults, and afterwards what was set before. The method's settings must not reach cached inputs."""
    before = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.set_default_dtype(before[1])
