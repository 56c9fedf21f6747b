"""Running the jobs. Each size has a process to itself, so that it starts cold and its peak memory is its own."""

import contextlib
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import choosing_device, chosen_device
from elkbench.common.progress import stderr
from elkbench.errors import InputError
from elkbench.studies.bench.comparison import Comparison, peak_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    """The least that a job should reach: a multiple of the plain side's speed, or a share of the matmul peak."""

    ratio: float = 0
    share: float = 0

    def __str__(self) -> str:
        return f"{self.share:.0%}" if self.share else f"{self.ratio:g}×"


JOBS = {
    "activations": Target(ratio=10),
    "activations-long": Target(share=0.75),
    "probes": Target(ratio=10),
    "bootstrap": Target(ratio=30),
    "organism-training": Target(ratio=2),
    "search": Target(ratio=3),
    "halo": Target(ratio=1.5),
    "end-to-end": Target(ratio=10),
}


def run_jobs(names: Sequence[str], sizes: Sequence[int], device: str) -> Iterator[dict[str, Any]]:
    """A row for each job at each of `sizes`, or with none given, at its own."""
    machine = _apart(device, _machine)
    for name in names:
        for size in sizes or _apart(device, _sizes, name):
            stderr.print(f"Timing {name} at size {size}")
            yield report(name, size, _apart(device, _compare, name, size), machine["peak_flops"]) | machine


def report(name: str, size: int, found: Comparison, peak_flops: float) -> dict[str, Any]:
    target, ratio = JOBS[name], found.plain_seconds / found.seconds
    share = found.flops / found.seconds / peak_flops if found.flops else None
    agrees = bool(found.error <= found.tolerance)
    return {
        "name": name,
        "size": size,
        "ratio": ratio,
        "seconds": found.seconds,
        "plain_seconds": found.plain_seconds,
        "share_of_peak": share,
        "peak_bytes": found.peak_bytes,
        "error": float(found.error) if abs(found.error) < float("inf") else None,
        "tolerance": found.tolerance,
        "agrees": agrees,
        "target": str(target),
        "met": agrees and ratio >= target.ratio and (share or 0) >= target.share,
    }


def _apart(device: str, work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_as_a_command, device, work, *arguments).result()
        except BrokenProcessPool:
            raise InputError("The job's process was killed, as when memory runs out. Try a smaller --size.") from None


def _as_a_command(device: str, work: Callable[..., T], *arguments: object) -> T:
    keep_freed_memory()
    with choosing_device(device), contextlib.redirect_stdout(sys.stderr):
        return work(*arguments)


def _machine() -> dict[str, Any]:
    import torch

    from elkbench.studies.bench.peak import matmul_peak

    device = chosen_device()
    return {"device": device, "threads": torch.get_num_threads(), "peak_flops": matmul_peak(device)}


def _job(name: str) -> ModuleType:
    return import_module(f"elkbench.studies.bench.{name.replace('-', '_')}")


def _sizes(name: str) -> list[int]:
    return list(_job(name).SIZES)


def _compare(name: str, size: int) -> Comparison:
    found: Comparison = _job(name).compare(size)
    return replace(found, peak_bytes=found.peak_bytes or peak_memory())
