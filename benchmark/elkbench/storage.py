"""Where elkbench keeps files, and how it writes them so that a reader never sees half of one."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from elkbench.errors import InputError


def cache_folder(kind: str) -> Path:
    """The part of the cache that holds one kind of file. `ELKBENCH_CACHE` moves the whole cache."""
    root = Path(os.environ.get("ELKBENCH_CACHE") or platformdirs.user_cache_dir("elkbench")).expanduser()
    return root / f"elkbench-{kind}"  # the prefix keeps `cache clear` off a user's own folders in the same place


@contextmanager
def atomic(destination: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder, which becomes `destination` only on success."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=destination.parent) as scratch:
        draft = Path(scratch) / destination.name
        yield draft
        draft.replace(destination)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def require_format(found: object, supported: int, what: str) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if isinstance(found, int) and found > supported:
        raise InputError(f"{what} has format {found}, and this release reads up to {supported}: upgrade elkbench.")
