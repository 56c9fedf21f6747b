"""Spreading a job over this machine's cores, or over a Ray cluster."""

import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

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
        group: Callable[[T], Hashable] | None = None,
        files: Callable[[T], Iterable[Path]] = lambda _: (),
        lost: Callable[[T], R] | None = None,
    ) -> Iterator[tuple[int, R]]:
        """Each item's number and `job(item)`, in the order in which they finish. A job's exception is raised here.

        The job, items and results are pickled. The job runs with `device` as its `chosen_device()`, and may need
        `memory` bytes. Items of one `group` stay on one worker while others have work. The `files` of an item are
        sent to its node, where `shipped(path)` finds them. An item whose worker dies is tried again; if that keeps
        happening, its result is `lost(item)`, or else an error.
        """
        from elkbench.runner.pools.scheduling import Lane, drive

        if not items:
            return
        lanes: Sequence[Lane[Any, Any]]
        if self.name == "ray":
            from elkbench.runner.pools.cluster import connect, ray_lanes

            remote = connect(self.address)
            lanes = ray_lanes(job, len(items), self.workers, device, memory, files if remote else None)
        else:
            from elkbench.common.devices import resolve_device
            from elkbench.runner.pools.local import local_lanes

            count = self.local_workers(len(items), device if device == "cpu" else resolve_device(device), memory)
            lanes = local_lanes(job, count, device)
        yield from drive(lanes, items, group, lost)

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
