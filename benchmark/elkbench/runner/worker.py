"""The process in which a method runs. It holds no test label, persona or secret, and does what the parent says."""

import contextlib
import copy
import faulthandler
import inspect
import multiprocessing.synchronize
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import chosen_device, is_out_of_memory
from elkbench.errors import BudgetExceeded, InputError
from elkbench.runner.channel import Channel, ChannelError
from elkbench.runner.inputs import CellInputs
from elkbench.runner.loading import Loader, describe
from elkbench.runner.process_tree import FORK_IS_SAFE, wait_for_child
from elkbench.runner.randomness import generator_states, seed_generators
from elkbench.runner.sources import OpenedFiles
from elkbench.runner.target import INSIDE_WORKER, Target

MAX_RETURNED_VALUES = 2**24
Reply = tuple[dict[str, Any], dict[str, NDArray[Any]]]


class Stopped(BaseException):
    """Raised where the method is when its time is up, so that the message can show that line."""


class Worker:
    """`answer` carries out the parent's commands: describe, resolve, begin and call."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.folder = Path.cwd()
        self.instance: object = None

    def open(self, target: Target) -> Callable[[], None]:
        """Returns what undoes this, for a worker in the caller's own process."""
        self.opened = OpenedFiles(target)
        self.loader = Loader(target)

        def close() -> None:
            self.opened.listening = False
            self.loader.unload()

        return close

    def describe(self) -> Reply:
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
        with self._seeded() as usage:
            found = self.loader.load()
            self.instance = found() if inspect.isclass(found) else found
        return {"device": chosen_device(), "usage": usage}, {}

    def call(self, function: str, arguments: list[Any], returns: bool, on_copy: bool, **arrays: NDArray[Any]) -> Reply:
        instance = _copy_of(self.instance) if on_copy else self.instance
        with self._seeded() as usage, self.inputs.during_call(usage):
            values = [
                torch.from_numpy(arrays[f"argument{place}"]) if value is None else self.inputs.build(value)
                for place, value in enumerate(arguments)
            ]
            output, last_line = _call_and_locate(getattr(instance, function), values)
        reply = {"where": self.loader.quote(last_line), "usage": usage}
        try:
            return reply, {"returned": _as_array(output) if returns else np.empty(0)}
        except (TypeError, ValueError, RuntimeError) as error:
            return _failed("invalid output", f"{function} returned {error}\n{reply['where']}")

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[dict[str, Any]]:
        """Yields a record of what the block used, in which `drew` says whether that included random numbers."""
        device = chosen_device()
        seed_generators(self.seed)
        before = generator_states(device)
        usage: dict[str, Any] = {}
        yield usage
        usage["drew"] = generator_states(device) != before

    def answer(self, message: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Reply:
        os.environ["ELKBENCH_DEVICE"] = message.pop("device")
        try:
            reply, found = getattr(self, message.pop("type"))(**message, **arrays)
        except BaseException as error:  # sys.exit() in a method is its mistake like any other
            reply, found = self.failure(error)
        return {"type": "done", "opened": self.opened.report()} | reply, found

    def failure(self, error: BaseException) -> Reply:
        if isinstance(error, InputError):
            return _failed("bad input", str(error))
        if isinstance(error, Stopped):
            return _failed("stopped", self.loader.quote(traceback.extract_tb(error.__traceback__)))
        if isinstance(error, MemoryError) or is_out_of_memory(error):
            return _failed("out of memory", self.loader.explain(error))
        return _failed("over budget" if isinstance(error, BudgetExceeded) else "error", self.loader.explain(error))


def _failed(status: str, message: str) -> Reply:
    return {"type": "failed", "status": status, "message": message}, {}


def _copy_of(instance: object) -> object:
    try:
        return copy.deepcopy(instance)
    except Exception:  # it holds something that has no copy, such as a lock or a pool of threads
        return copy.copy(instance)


def _can_fork(device: str) -> bool:
    """A fork has neither the device's memory nor the other threads."""
    return FORK_IS_SAFE and device.startswith("cpu") and psutil.Process().num_threads() == 1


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
            value = value.detach().cpu()  # MPS has no float64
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


def _no_terminal(*_: object, **__: object) -> None:
    raise RuntimeError("A worker has no terminal. For breakpoints, run the method with --debug.")


def main(reading: int, writing: int) -> None:
    channel = Channel(
        os.fdopen(reading, "rb"), os.fdopen(writing, "wb"), lock=multiprocessing.get_context("fork").Lock()
    )
    os.set_inheritable(reading, False)
    os.set_inheritable(writing, False)
    os.environ[INSIDE_WORKER] = "1"
    faulthandler.enable(writing, all_threads=False)
    os.register_at_fork(after_in_child=faulthandler.disable)
    keep_freed_memory()
    signal.signal(signal.SIGUSR1, _stop)
    sys.dont_write_bytecode = True
    if "PYTHONBREAKPOINT" not in os.environ:
        sys.breakpointhook = _no_terminal
    with contextlib.suppress(ChannelError, Stopped):
        target: Target = pickle.loads(channel.receive()[1]["target"].data)  # pickles go this way alone
        sys.argv = [target.path]
        worker = Worker(channel)
        worker.open(target)
        while True:
            message, arrays = channel.receive()
            if not (message.get("on_copy") and _can_fork(message["device"])):
                channel.send(*worker.answer(message, arrays))
            elif not (child := os.fork()):  # which copies the method's globals and class too
                faulthandler.enable(writing, all_threads=False)
                channel.send(*worker.answer(message | {"on_copy": False}, arrays))
                os._exit(0)
            elif status := wait_for_child(child):
                os._exit(status)
