"""The process in which a method runs. It holds no test label, persona or secret, and does what the parent says."""

import contextlib
import faulthandler
import inspect
import multiprocessing.synchronize
import os
import pickle
import random
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import chosen_device
from elkbench.errors import BudgetExceeded, InputError
from elkbench.kernels.onednn import flop_counter
from elkbench.runner.channel import Channel, ChannelError
from elkbench.runner.inputs import CellInputs
from elkbench.runner.loading import Loader, describe
from elkbench.runner.sources import OpenedFiles
from elkbench.runner.target import INSIDE_WORKER, Target

MAX_RETURNED_VALUES = 2**24
STATUSES = {BudgetExceeded: "over budget", MemoryError: "out of memory", torch.cuda.OutOfMemoryError: "out of memory"}
Reply = tuple[dict[str, Any], dict[str, NDArray[Any]]]


class Stopped(BaseException):
    """Raised where the method is when its time is up, so that the message can show that line."""


class Worker:
    """Each public method is a command of the parent's."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.folder = Path.cwd()
        self.instance: object = None

    def load(self, target: NDArray[np.uint8]) -> Reply:
        found: Target = pickle.loads(target.data)  # pickles go this way alone
        sys.argv = [found.path]
        self.opened = OpenedFiles(found)
        self.loader = Loader(found)
        return {"description": describe(self.loader.load()), "class": self.loader.chosen}, {}

    def resolve(self) -> Reply:
        return {"device": chosen_device()}, {}

    def begin(self, seed: int) -> Reply:
        self.instance = None
        self.inputs = CellInputs(self.channel)
        self.seed = seed
        os.chdir(self.folder)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
        torch.set_default_device(None)
        torch.set_num_threads(1)  # the count changes how sums round, and scores must not depend on the machine's
        _seed(seed)
        found = self.loader.load()
        self.instance = found() if inspect.isclass(found) else found
        return self.resolve()

    def call(
        self, function: str, arguments: list[Any], returns: bool, seed: int | None, audit: bool, **arrays: NDArray[Any]
    ) -> Reply:
        values = [
            torch.from_numpy(arrays[f"argument{place}"])
            if value is None
            else self.inputs.build(value)
            if isinstance(value, dict)
            else value
            for place, value in enumerate(arguments)
        ]
        _seed(self.seed if seed is None else seed)
        with contextlib.ExitStack() as stack:
            if audit:
                counter = stack.enter_context(flop_counter())
            output, last_line = _call_and_locate(getattr(self.instance, function), values)
        usage = self.inputs.usage() | ({"counted": counter.get_total_flops()} if audit else {})
        reply = {"where": self.loader.quote(last_line), "usage": usage}
        try:
            return reply, {"returned": _as_array(output) if returns else np.empty(0)}
        except (TypeError, ValueError, RuntimeError) as error:
            return _failed("invalid output", f"{function} returned {error}\n{reply['where']}")

    def answer(self, message: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Reply:
        os.environ["ELKBENCH_DEVICE"] = message.pop("device")
        try:
            reply, found = getattr(self, message.pop("type"))(**message, **arrays)
        except InputError as error:
            reply, found = _failed("bad input", str(error))
        except Stopped as error:
            reply, found = _failed("stopped", self.loader.quote(traceback.extract_tb(error.__traceback__)))
        except BaseException as error:  # sys.exit() in a method is its mistake like any other
            status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), "error")
            reply, found = _failed(status, self.loader.explain(error))
        return {"type": "done", "opened": self.opened.report()} | reply, found


def _failed(status: str, message: str) -> Reply:
    return {"type": "failed", "status": status, "message": message}, {}


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _call_and_locate(function: Callable[..., Any], arguments: list[Any]) -> tuple[Any, list[traceback.FrameSummary]]:
    """The output, and the line that returned it: a finished frame remembers where it stopped."""
    code, frames = getattr(inspect.unwrap(function), "__code__", None), list[FrameType]()

    def catch(frame: FrameType, event: str, _: object) -> None:
        if frame.f_code is code:
            frames.append(frame)
            sys.setprofile(None)

    sys.setprofile(catch if code else None)
    try:
        output = function(*arguments)
    finally:
        sys.setprofile(None)
    lines = [traceback.FrameSummary(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) for frame in frames]
    frames.clear()
    return output, lines


def _as_array(output: Any) -> NDArray[Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return (value.double() if value.is_floating_point() else value).numpy(force=True)
        return [plain(item) for item in value] if isinstance(value, list | tuple) else value

    if _count(output) > MAX_RETURNED_VALUES:
        raise ValueError(f"more than {MAX_RETURNED_VALUES:,} values.")
    try:
        array = np.asarray(plain(output))
    except ValueError:
        raise ValueError("rows of different lengths.") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{type(output).__name__}, and must return a tensor, an array or a list of real numbers.")
    return array


def _count(output: Any) -> float:
    """Before anything is copied. A list is taken to be regular."""
    if isinstance(output, list | tuple | range):
        return len(output) * _count(output[0]) if output else 0
    return float(np.prod(getattr(output, "shape", ()), dtype=float))


def _stop(*_: object) -> None:
    raise Stopped


def main(reading: int, writing: int) -> None:
    channel = Channel(
        os.fdopen(reading, "rb"), os.fdopen(writing, "wb"), turn=multiprocessing.get_context("fork").Lock()
    )
    os.set_inheritable(reading, False)
    os.set_inheritable(writing, False)
    os.environ[INSIDE_WORKER] = "1"
    faulthandler.enable(writing, all_threads=False)
    os.register_at_fork(after_in_child=faulthandler.disable)
    keep_freed_memory()
    signal.signal(signal.SIGUSR1, _stop)
    sys.dont_write_bytecode = True
    with contextlib.suppress(ChannelError, Stopped):
        worker = Worker(channel)
        while True:
            channel.send(*worker.answer(*channel.receive()))
