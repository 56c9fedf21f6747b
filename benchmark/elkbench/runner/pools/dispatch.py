"""Handing items to a pool's workers as they come free, and handing them out again when a worker is lost."""

import contextvars
import functools
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Hashable, Sequence
from typing import Any

from elkbench.common.progress import cancelled
from elkbench.errors import CellFailure

ATTEMPTS = 3
STOPPING_SECONDS = 10  # a worker that does not answer for so long, as in a download, is left behind


class WorkerLost(Exception):
    """A worker died, through no fault that its job could report."""


class PoolWorker(ABC):
    """One worker of a pool, as the parent sees it."""

    def start(self) -> None:  # noqa: B027
        """Return once it can take an item. Called again after it was lost."""

    @abstractmethod
    def __call__(self, item: Any) -> Any: ...

    def interrupt(self) -> None:  # noqa: B027
        """From another thread: make `start` or a call end soon."""

    def close(self) -> None:  # noqa: B027
        """Free the worker."""


def dispatch(
    workers: Sequence[PoolWorker],
    items: Sequence[Any],
    *,
    groups: Sequence[Hashable] = (),
    lost: Any = None,
) -> Generator[tuple[int, Any], None, None]:
    """Each item's number and result, in the order in which they finish. A job's exception is raised here.

    A worker gets items only once it has started, so a slow one holds nothing up. Items of one of the `groups` stay
    on one worker while the others have work. An item that keeps losing its worker has the result `lost`, if given.
    """
    groups = groups or range(len(items))
    waiting = list(range(len(items)))
    idle: list[PoolWorker] = []
    busy: dict[PoolWorker, threading.Thread] = {}
    last_group: dict[PoolWorker, Hashable] = {}
    losses = Counter[int | PoolWorker]()
    finished = queue.SimpleQueue[tuple[PoolWorker, int | None, Any]]()
    stopping = threading.Event()

    def begin(worker: PoolWorker, number: int | None) -> None:
        """Have a worker take an item, or with None, start."""

        task = worker.start if number is None else functools.partial(worker, items[number])

        def work() -> None:
            cancelled.set(stopping)
            try:
                finished.put((worker, number, task()))
            except BaseException as error:
                finished.put((worker, number, error))

        busy[worker] = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
        busy[worker].start()

    def take(worker: PoolWorker) -> int:
        """More of the worker's last group; else of a group that no worker has; else any."""
        own = (number for number in waiting if groups[number] == last_group.get(worker))
        new = (number for number in waiting if groups[number] not in last_group.values())
        number = next(own, next(new, waiting[0]))
        waiting.remove(number)
        last_group[worker] = groups[number]
        return number

    try:
        for worker in workers:
            begin(worker, None)
        remaining = len(items)
        while remaining:
            worker, number, result = finished.get()
            del busy[worker]
            if isinstance(result, WorkerLost):
                blamed = worker if number is None else number
                losses[blamed] += 1
                if losses[blamed] == ATTEMPTS and (number is None or lost is None):
                    raise CellFailure("crashed", f"A worker died {ATTEMPTS} times: {result}")
                if number is not None and losses[blamed] < ATTEMPTS:
                    waiting.insert(0, number)
                    number = None
                result = lost
                begin(worker, None)
            elif isinstance(result, BaseException):
                raise result
            else:
                idle.append(worker)
            while idle and waiting:
                begin(idle[-1], take(idle.pop()))
            if number is not None:
                remaining -= 1
                yield number, result
    finally:
        stopping.set()
        _stop(busy)
        for worker in workers:
            worker.close()


def _stop(busy: dict[PoolWorker, threading.Thread]) -> None:
    deadline = time.monotonic() + STOPPING_SECONDS
    while time.monotonic() < deadline and (alive := [worker for worker in busy if busy[worker].is_alive()]):
        for worker in alive:
            worker.interrupt()
        busy[alive[0]].join(0.05)
