"""Progress on stderr, so that stdout holds the answer alone."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from elkbench.errors import redacted

LOG_INTERVAL_SECONDS = 20

# Ctrl-C reaches only the main thread. Work in another one stops when it next reports progress.
cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


class _Log(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        super().print(*(redacted(each) if isinstance(each, str) else each for each in objects), **options)


stderr = _Log(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(),
    console=stderr,
    transient=True,
    redirect_stdout=False,
    disable=not stderr.is_terminal,
)


def stop_if_cancelled() -> None:
    if (event := cancelled.get()) and event.is_set():
        raise KeyboardInterrupt


def hide_progress() -> None:
    """For a worker, whose bars would run into those of the process that it works for."""
    stderr.quiet = True


@contextmanager
def without_bars() -> Iterator[None]:
    """For a debugger's prompt, which they would draw over."""
    before, _bars.disable = _bars.disable, True
    try:
        yield
    finally:
        _bars.disable = before


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Bars nest; a log file gets an occasional line instead."""
    if not _bars.tasks:
        _bars.start()
    bar = _bars.add_task(label, total=total, completed=done)
    logged = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, logged
        stop_if_cancelled()
        done += amount
        _bars.update(bar, completed=done)
        if not stderr.is_terminal and time.monotonic() - logged > LOG_INTERVAL_SECONDS:
            logged = time.monotonic()
            stderr.print(f"{label}: {done}/{total}")

    try:
        yield advance
    finally:
        _bars.remove_task(bar)
        if not _bars.tasks and stderr.is_terminal:
            _bars.stop()
