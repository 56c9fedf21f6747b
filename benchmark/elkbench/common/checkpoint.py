"""Keeping the state of a long loop, so that the same command resumes it."""

import io
import pickle
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from elkbench.common.storage import atomic, json_digest
from elkbench.errors import InputError

INTERVAL_SECONDS = 30
_ARCHIVE_START = b"PK"


class Checkpoint:
    """The file `path` holds the state of one `job`: any JSON value that names the loop's data and settings.

    A state is made of tensors, numbers, text, lists and dicts.
    """

    def __init__(self, path: Path, job: object) -> None:
        self.path = path
        self._job = json_digest(job)
        self._saved_at = time.monotonic()

    def load(self) -> Any:
        """The last state, on the CPU, or None if it is missing or damaged. Any other file in its place is refused."""
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            is_archive = _ARCHIVE_START.startswith(file.read(len(_ARCHIVE_START)))
        if is_archive and not _is_whole(self.path):
            return None
        try:
            stored = torch.load(self.path, weights_only=True, map_location="cpu") if is_archive else None
        except (RuntimeError, pickle.UnpicklingError):
            stored = None
        if not isinstance(stored, dict) or stored.get("job") != self._job or "state" not in stored:
            raise InputError(f"{self.path} is from a run with other data or settings. Remove it, or train elsewhere.")
        return stored["state"]

    def save(self, state: Callable[[], Any], *, now: bool = False) -> None:
        """Call this after every step. It writes `state()` if the last write is old enough, or if asked to `now`."""
        if now or time.monotonic() - self._saved_at > INTERVAL_SECONDS:
            content = io.BytesIO()  # torch's own writer would report a full disk as a RuntimeError
            torch.save({"job": self._job, "state": state()}, content)
            with atomic(self.path) as draft:
                draft.write_bytes(content.getbuffer())
            self._saved_at = time.monotonic()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    """torch does not check the sums in its own archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        return False
