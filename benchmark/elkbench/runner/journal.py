"""The finished cells of a run that is not finished, so that the same command takes it up again."""

import contextlib
import json
import shutil
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from elkbench.common.storage import atomic, cache_folder, json_digest
from elkbench.results.store import UNREADABLE
from elkbench.runner.cells import Attempt
from elkbench.runner.footprint import Footprint
from elkbench.runner.target import Target

KEPT_SECONDS = 30 * 24 * 3600
_NOTE = ".note"
_open: ContextVar[list[Path] | None] = ContextVar("open", default=None)


@contextlib.contextmanager
def resumable() -> Iterator[None]:
    """What is kept for resuming within this is removed when the outermost such block ends without an error."""
    if _open.get() is not None:
        yield
        return
    token = _open.set(folders := list[Path]())
    try:
        yield
    finally:
        _open.reset(token)
    for folder in cache_folder("runs").glob("*/"):
        with contextlib.suppress(OSError):
            if folder in folders or time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)


def resuming_folder(key: object) -> Path:
    """Where the work that `key` describes is kept until the `resumable` block ends."""
    folders, folder = _open.get(), cache_folder("runs") / json_digest(key)[:32]
    assert folders is not None
    folders.append(folder)
    return folder


class Journal:
    def __init__(self, target: Target, key: object) -> None:
        self._target, self._folder = target, resuming_folder(key)

    def recall(self, cell: str) -> Attempt | None:
        """A cell's attempt, unless its file is damaged or a file that the method used in it has changed."""
        try:
            with np.load(self._path(cell), allow_pickle=False) as file:
                arrays = dict(file)
            note = json.loads(arrays.pop(_NOTE).item())
            found = Attempt(note["seconds"], arrays, None, tuple(note["devices"]), Footprint(**note["footprint"]))
            return found if found.footprint.holds(self._target) else None
        except UNREADABLE:
            return None

    def keep(self, cell: str, attempt: Attempt) -> None:
        if attempt.predictions is None:
            return
        note = {"seconds": attempt.seconds, "devices": attempt.devices, "footprint": asdict(attempt.footprint)}
        arrays: dict[str, Any] = attempt.predictions | {_NOTE: np.array(json.dumps(note).encode())}
        with contextlib.suppress(OSError), atomic(self._path(cell)) as draft:  # a full cache need not cost the run
            np.savez(draft, **arrays)

    def _path(self, cell: str) -> Path:
        return self._folder / f"{json_digest(cell)[:32]}.npz"
