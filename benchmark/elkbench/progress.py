"""Progress on stderr, so that stdout holds the answer alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_SECONDS = 20

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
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


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Bars nest; a log file gets an occasional line instead."""
    if not _bars.tasks:
        _bars.start()
    bar = _bars.add_task(label, total=total, completed=done)
    logged = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, logged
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
