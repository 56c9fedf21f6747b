"""Spreading a job over this machine's cores, or over a Ray cluster."""

import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from elkbench.common.devices import resolve_device
from elkbench.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
CONTROL_GROUP = Path("/sys/fs/cgroup")
EngineName = Literal["local", "ray"]


@dataclass(frozen=True)
class Engine:
    name: EngineName = "local"
    address: str | None = None  # of a Ray cluster; without one, Ray is started on this machine
    workers: int | None = None  # by default, one for each core or GPU

    def __post_init__(self) -> None:
        if self.name not in ("local", "ray"):
            raise InputError(f"The engine is local or ray, and not {self.name!r}.")
        if self.address and self.name != "ray":
            raise InputError("An address is a Ray cluster's. Add --engine ray.")
        if self.workers is not None and self.workers < 1:
            raise InputError("At least one worker is needed.")

    def map(
        self,
        job: Callable[[T], R],
        items: Sequence[T],
        *,
        device: str = "cpu",
        memory: float = 0,
        groups: Sequence[Hashable] = (),
        files: Callable[[T], Iterable[Path]] = lambda _: (),
        lost: R | None = None,
    ) -> Iterator[tuple[int, R]]:
        """Each item's number and `job(item)`, as `dispatch` gives them, which also explains `groups` and `lost`.

        The job, items and results are pickled. The job runs with `device` as its `chosen_device()`, and may need
        `memory` bytes. The `files` of an item are sent to its node, where `shipped(path)` finds them.
        """
        from elkbench.runner.pools.dispatch import dispatch

        if not items:
            return
        if self.name == "ray":
            from elkbench.runner.pools.cluster import connect, ray_pool

            is_remote = connect(self.address)
            pool = ray_pool(job, len(items), self.workers, device, memory, files if is_remote else lambda _: ())
        else:
            from elkbench.runner.pools.local import local_pool

            pool = local_pool(job, self.local_workers(len(items), resolve_device(device), memory), device)
        yield from dispatch(pool, items, groups=groups, lost=lost)

    def local_workers(self, items: int, device: str, memory: float) -> int:
        """As many as were asked for; else one for a GPU; else one a core, as far as the free memory goes."""
        import psutil

        fitting = int(min(psutil.virtual_memory().available, _container_limit("memory")) // max(memory, 1))
        return max(1, min(items, self.workers or (min(cores(), fitting) if device == "cpu" else 1)))


LOCAL = Engine()


def cores() -> int:
    """The cores that this process may use. As for `nproc`, OMP_NUM_THREADS lowers the count."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = math.ceil(min(allowed, _container_limit("cpu")))
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed, int(asked) or allowed) if asked.isdigit() else allowed


def _container_limit(resource: str) -> float:
    """Bytes of memory, or cores. A container sees all of its host's, and may use only so many."""
    try:
        amount, *period = (CONTROL_GROUP / f"{resource}.max").read_text().split()
        return int(amount) / int(period[0] if period else 1)
    except (OSError, ValueError):
        return math.inf


def thread_limits(count: int) -> dict[str, str]:
    """The environment in which numerical libraries start with so many threads."""
    libraries = ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM")
    return {f"{library}_THREADS": str(count) for library in libraries}
