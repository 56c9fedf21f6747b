"""Where elkbench keeps files, and how it writes them so that a reader never sees half of one."""

import errno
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

_PARTIAL, _LOCK = ".partial-", ".elkbench-lock"


def cache_folder(kind: str) -> Path:
    """The part of the cache that holds one kind of file. `ELKBENCH_CACHE` moves the whole cache."""
    root = Path(os.environ.get("ELKBENCH_CACHE") or platformdirs.user_cache_dir("elkbench")).expanduser()
    return root / f"elkbench-{kind}"  # the prefix keeps `cache clear` off a user's own folders in the same place


@contextmanager
def atomic(destination: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder, which becomes `destination` only on success."""
    try:
        with scratch_folder(destination.parent) as scratch:
            yield scratch / destination.name
            _follow_umask(scratch / destination.name)
            (scratch / destination.name).replace(destination)
    except OSError as error:
        if error.errno == errno.ENOSPC:  # which names no file, or only the draft
            raise OSError(error.errno, os.strerror(error.errno), str(destination)) from None
        raise


def _follow_umask(draft: Path) -> None:
    """Some libraries, safetensors among them, write files that only their owner can read."""
    plain = draft.with_name(".elkbench-mode")
    plain.touch()  # reading the umask itself would change it for other threads
    for path in [draft, *draft.rglob("*")]:
        if path.is_file() and not path.is_symlink():
            with suppress(PermissionError):  # some file systems have no modes
                shutil.copymode(plain, path)


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """A temporary folder. If its process is killed, the next one that is made in the same place removes it."""
    from filelock import FileLock

    within = within or Path(tempfile.gettempdir()).resolve()
    within.mkdir(parents=True, exist_ok=True)
    for left in within.glob(f"{_PARTIAL}*"):
        with suppress(OSError):  # which a living owner's Timeout is too
            names = {path.name for path in left.iterdir()}
            # With no more than its lock in it, its owner may be about to take that. With no lock, it is not ours.
            if names > {_LOCK} or (names <= {_LOCK} and time.time() - left.stat().st_mtime > 60):
                with FileLock(left / _LOCK, timeout=0):
                    shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=within, ignore_cleanup_errors=True) as scratch,
        FileLock(Path(scratch) / _LOCK, thread_local=False),
    ):
        yield Path(scratch)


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
