"""The device that this process computes on, and batches that fit it."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from elkbench.errors import InputError

T = TypeVar("T")

_chosen: ContextVar[str] = ContextVar("device")


def resolve_device(name: str) -> str:
    """A torch device that works. "auto" is CUDA or MPS where there is one."""
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return name


def chosen_device() -> str:
    """The torch device that `--device` names, for a method that moves its own work there."""
    # A thread does not inherit the context, so a worker also names its device in the environment.
    return resolve_device(_chosen.get(os.environ.get("ELKBENCH_DEVICE", "auto")))


@contextmanager
def choosing_device(name: str) -> Iterator[None]:
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA has a class for it, and MPS only says so in a plain RuntimeError."""
    import torch

    return isinstance(error, torch.OutOfMemoryError) or (type(error) is RuntimeError and "out of memory" in str(error))


def free_device_memory() -> None:
    """Hand back what a dropped model held, which torch would keep from every other process."""
    import torch

    gc.collect()  # hooks and adapters tie a model into cycles
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def in_batches(work: Callable[[slice], T], count: int, size: int) -> Iterator[T]:
    """`work` on consecutive slices of range(count). When a GPU's memory runs out, the slices are halved.

    The slices start with `size` numbers each. It yields what `work` returns for each.
    """
    start = 0
    while start < count:
        stop = min(count, start + size)
        try:
            done = work(slice(start, stop))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if stop - start == 1:
                raise InputError("The device's memory does not hold a batch of one. Choose another device.") from None
            size = (stop - start) // 2
            continue
        yield done
        start = stop
