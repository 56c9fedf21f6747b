"""What each job of the benchmark reports. A job's module has `SIZES`, and `compare(size) -> Comparison`."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Comparison:
    seconds: float
    plain_seconds: float  # for the whole job, also where only a sample of it was timed
    error: float  # how far the two answers are apart, in the job's own measure
    tolerance: float
    flops: float | None = None  # of the product's matmuls, where they are the work
    peak_bytes: int | None = None  # `peak_memory()` before the plain side ran; by default, the peak of both sides


def timed(work: Callable[[], T]) -> tuple[T, float]:
    import torch

    def now() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    started = now()
    return work(), now() - started


def peak_memory() -> int:
    """The most bytes resident so far in this process, or in any finished one that it started."""
    largest = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return largest if sys.platform == "darwin" else 1024 * largest
