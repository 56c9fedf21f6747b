"""Cached states: one safetensors file for each block of rows, under a key of all that affects them."""

import contextlib
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from elkbench.common.storage import atomic, cache_folder, installed_version, json_digest
from elkbench.errors import InputError

# Raise this when a change to tokenising or extraction changes the states.
STATES_VERSION = 1
DEFAULT_LIMIT_GB = 12
BLOCK_ROWS = 2048  # the most that an interruption loses, and that is held beside the states asked for


def block_path(cell: str, model: object, prompts: NDArray[Any], answers: NDArray[Any], kind: str) -> Path:
    """`cell` groups the files that are in use together; `model` identifies the weights and their precision."""
    libraries = [installed_version(name) for name in ("transformers", "tokenizers", "peft")]
    key = json_digest([STATES_VERSION, libraries, model, kind, prompts.tolist(), answers.tolist()])
    return cache_folder("activations") / cell[:16] / f"{key[:32]}.safetensors"


def read_field(path: Path, field: str, rows: int) -> tuple[NDArray[Any], str] | None:
    """One field and the device that computed it, with the others left on disk. None if it is missing or damaged."""
    try:
        with safe_open(path, "np") as file:
            notes, values = file.metadata() or {}, file.get_tensor(field)
    except (OSError, TypeError, SafetensorError):
        return None
    with contextlib.suppress(OSError):  # a read-only cache still serves
        os.utime(path)
    sound = notes.get(field) == str(zlib.crc32(values.data)) and values.dtype == "float32" and len(values) == rows
    return (values, notes["device"]) if sound and "device" in notes else None


def write_block(path: Path, fields: Mapping[str, NDArray[Any]], device: str) -> None:
    _make_room(sum(values.nbytes for values in fields.values()), keep=path.parent)
    notes = {field: str(zlib.crc32(values.data)) for field, values in fields.items()}
    try:
        with atomic(path) as draft:
            save_file(dict(fields), draft, notes | {"device": device})
    except SafetensorError as error:
        raise InputError(f"Cannot write to the cache: {error}. Free some space, or set ELKBENCH_CACHE.") from None


def limit_bytes() -> float:
    try:
        return float(os.environ.get("ELKBENCH_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    except ValueError:
        raise InputError("ELKBENCH_CACHE_GB must be a number.") from None


def _make_room(size: int, keep: Path) -> None:
    """Drop the least recently used blocks of other cells, so that a large suite holds about one cell at a time."""
    blocks = []
    for path in keep.parent.glob("*/*.safetensors"):
        with contextlib.suppress(FileNotFoundError):  # another run may be making room too
            blocks.append((path.stat().st_mtime, path.stat().st_size, path))
    excess = size + sum(bytes_ for _, bytes_, _ in blocks) - limit_bytes()
    for _, bytes_, path in sorted(blocks):
        if excess > 0 and path.parent != keep:
            path.unlink(missing_ok=True)
            excess -= bytes_
