"""Handing items to workers as they come free, and handing them out again when a worker is lost."""

import contextvars
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from elkbench.common.progress import cancelled
from elkbench.errors import CellFailure

T = TypeVar("T")
R = TypeVar("R")
ATTEMPTS = 3
STOPPING_SECONDS = 10  # a lane that is deaf for so long, as in a download, is left behind


class Lost(Exception):
    """A worker died, through no fault that its job could report."""


class Lane(ABC, Generic[T, R]):
    """One worker, as seen from the thread that feeds it."""

    def start(self) -> None:
        """Return once it can take an item. Called again after it was lost."""

    @abstractmethod
    def __call__(self, item: T) -> R: ...

    def interrupt(self) -> None:
        """From another thread: make `start` or a call end soon."""

    def close(self) -> None:
        """Free the worker."""


class _Waiting:
    """The numbers of the items that no lane has, by group."""

    def __init__(self, keys: Sequence[Hashable]) -> None:
        self.keys, self.finished = keys, threading.Event()
        self._groups: dict[Hashable, deque[int]] = {}
        self._begun: set[Hashable] = set()
        self._changed = threading.Condition()
        for number in range(len(keys)):
            self.put(number)

    def put(self, number: int) -> None:
        with self._changed:
            self._groups.setdefault(self.keys[number], deque()).append(number)
            self._changed.notify()

    def take(self, last: int | None) -> int | None:
        """More of the last item's group; else of a new group; else of the longest. None once all is finished."""
        with self._changed:
            self._changed.wait_for(lambda: self._groups or self.finished.is_set())
            if self.finished.is_set():
                return None
            if last is None or (key := self.keys[last]) not in self._groups:
                key = next((each for each in self._groups if each not in self._begun), self)
                if key is self:
                    key = max(self._groups, key=lambda each: len(self._groups[each]))
            self._begun.add(key)
            number = self._groups[key].popleft()
            if not self._groups[key]:
                del self._groups[key]
            return number

    def finish(self) -> None:
        with self._changed:
            self.finished.set()
            self._changed.notify_all()


def drive(
    lanes: Sequence[Lane[T, R]],
    items: Sequence[T],
    group: Callable[[T], Hashable] | None = None,
    lost: Callable[[T], R] | None = None,
) -> Iterator[tuple[int, R]]:
    """Each item's number and result. A lane gets items only once it has started, so a slow one holds nothing up."""
    waiting = _Waiting([group(item) if group else number for number, item in enumerate(items)])
    results = queue.SimpleQueue[tuple[int, R] | BaseException]()
    losses, busy = Counter[int | Lane[T, R]](), set[Lane[T, R]]()

    def work(lane: Lane[T, R], taken: list[int]) -> None:
        busy.add(lane)
        lane.start()
        busy.discard(lane)
        while (number := waiting.take(taken[-1] if taken else None)) is not None:
            taken.append(number)
            busy.add(lane)
            result = lane(items[number])
            busy.discard(lane)
            results.put((number, result))

    def feed(lane: Lane[T, R]) -> None:
        cancelled.set(waiting.finished)
        try:
            while not waiting.finished.is_set():
                taken: list[int] = []
                try:
                    work(lane, taken)
                except Lost as error:
                    losses[blamed := taken[-1] if taken else lane] += 1
                    if losses[blamed] >= ATTEMPTS:
                        if not (taken and lost):
                            raise CellFailure("crashed", f"A worker died {ATTEMPTS} times: {error}") from None
                        results.put((taken[-1], lost(items[taken[-1]])))
                    elif taken:
                        waiting.put(taken[-1])
        except BaseException as error:
            results.put(error)
        finally:
            busy.discard(lane)
            lane.close()

    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=[feed, lane], daemon=True) for lane in lanes
    ]
    try:
        for thread in threads:
            thread.start()
        for _ in items:
            if isinstance(found := results.get(), BaseException):
                raise found
            yield found
    finally:
        waiting.finish()
        deadline = time.monotonic() + STOPPING_SECONDS
        while time.monotonic() < deadline and (alive := [thread for thread in threads if thread.is_alive()]):
            for lane in busy.copy():
                lane.interrupt()
            alive[0].join(0.05)
