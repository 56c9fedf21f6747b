"""What each job of the benchmark reports. A job's module has `SIZES`, and `compare(size) -> Comparison`."""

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


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started
