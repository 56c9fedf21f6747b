"""The finished cells of a baseline's unfinished run, so that the same command takes it up again."""

import contextlib
import json
import shutil
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from elkbench.common.storage import atomic, cache_folder, json_digest, scratch_folder
from elkbench.results.store import UNREADABLE
from elkbench.runner.cells import Attempt
from elkbench.runner.sources import Opened

KEPT_SECONDS = 30 * 24 * 3600
_NOTE = ".note"
_block: ContextVar[tuple[contextlib.ExitStack, dict[Path, Path]] | None] = ContextVar("block", default=None)


@contextlib.contextmanager
def resumable() -> Iterator[None]:
    """What is kept for resuming within this is removed when the outermost such block ends without an error."""
    if _block.get() is not None:
        yield
        return
    folders: dict[Path, Path] = {}
    with contextlib.ExitStack() as stack:
        stack.callback(_block.reset, _block.set((stack, folders)))
        yield
        for folder in cache_folder("runs").glob("*/"):
            with contextlib.suppress(OSError):
                if folder in folders.values() or time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(folder)


def resuming_folder(key: object) -> Path:
    """Where the work that `key` describes is kept until the `resumable` block ends. No two runs share one."""
    block = _block.get()
    assert block
    stack, folders = block
    folder = cache_folder("runs") / json_digest(key)[:32]
    if folder not in folders:
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
            folders[folder] = folder
        except (Timeout, OSError):  # another run has it, or the cache is full
            folders[folder] = stack.enter_context(scratch_folder())
    return folders[folder]


class Journal:
    """`key` covers all that the cells depend on. Where that is not known it is None, and nothing is kept."""

    def __init__(self, key: object) -> None:
        self._folder = None if key is None else resuming_folder(key)

    def recall(self, cell: str) -> Attempt | None:
        if self._folder is None:
            return None
        try:
            with np.load(self._folder / f"{json_digest(cell)}.npz", allow_pickle=False) as file:
                arrays = dict(file)
            seconds, devices, sources = json.loads(arrays.pop(_NOTE).item())
        except UNREADABLE:
            return None
        return Attempt(seconds, arrays, devices=tuple(devices), opened=Opened(frozenset(sources)))

    def keep(self, cell: str, attempt: Attempt) -> None:
        if self._folder is None or attempt.predictions is None:
            return
        note = json.dumps([attempt.seconds, attempt.devices, sorted(attempt.opened.sources)])
        arrays: dict[str, Any] = attempt.predictions | {_NOTE: np.array(note.encode())}
        # A full cache need not cost the run.
        with contextlib.suppress(OSError), atomic(self._folder / f"{json_digest(cell)}.npz") as draft:
            np.savez(draft, **arrays)
