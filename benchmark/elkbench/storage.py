"""Where elkbench keeps files, and how it writes them so that a reader never sees half of one."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from elkbench.errors import InputError

_PARTIAL, _LOCK = ".partial-", ".writing"


def cache_folder(kind: str) -> Path:
    """The part of the cache that holds one kind of file. `ELKBENCH_CACHE` moves the whole cache."""
    root = Path(os.environ.get("ELKBENCH_CACHE") or platformdirs.user_cache_dir("elkbench")).expanduser()
    return root / f"elkbench-{kind}"  # the prefix keeps `cache clear` off a user's own folders in the same place


@contextmanager
def atomic(destination: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder, which becomes `destination` only on success."""
    from filelock import FileLock

    destination.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(destination.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=destination.parent, ignore_cleanup_errors=True) as scratch,
        FileLock(Path(scratch) / _LOCK, thread_local=False),
    ):
        draft = Path(scratch) / destination.name
        yield draft
        draft.replace(destination)


def remove_leftovers(folder: Path) -> None:
    """Remove the drafts of writers that were killed. A living writer holds its lock."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError):  # which a lock's Timeout is too
            begun = any(path.name != _LOCK for path in scratch.iterdir())  # else its writer may be about to lock it
            if begun or time.time() - scratch.stat().st_mtime > 60:
                with FileLock(scratch / _LOCK, timeout=0):
                    shutil.rmtree(scratch)


@cache
def installed_version(package: str) -> str:
    """Reading one takes milliseconds."""
    from importlib.metadata import version

    return version(package)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def require_format(found: object, supported: int, what: str) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if isinstance(found, int) and found > supported:
        raise InputError(f"{what} has format {found}, and this release reads up to {supported}: upgrade elkbench.")
