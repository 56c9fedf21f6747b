"""Cached states: a folder for each block of rows, under a key of all that affects them, with a file for each field.

A file is a NumPy array, then the kind of device that computed it, then a checksum of both.
"""

import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.common.storage import cache_folder, installed_version, json_digest, scratch_folder
from elkbench.errors import InputError

if TYPE_CHECKING:
    from elkbench.lm.features.extraction import Sink

# Raise this when a change to tokenising or extraction changes the states.
STATES_VERSION = 2
DEFAULT_LIMIT_GB = 12
BLOCK_ROWS = 2048  # the most that an interruption loses
DEVICE_BYTES, CHECKSUM_BYTES = 16, 4
PIECE_BYTES = 2**22


def block_path(cell: str, model: object, prompts: NDArray[Any], answers: NDArray[Any], kind: str) -> Path:
    """`cell` groups the blocks that are in use together; `model` identifies the weights and their precision."""
    libraries = [installed_version(name) for name in ("transformers", "tokenizers", "peft")]
    key = json_digest([STATES_VERSION, libraries, model, kind, prompts.tolist(), answers.tolist()])
    return cache_folder("activations") / cell[:16] / key[:32]


class _Layout(NamedTuple):
    """Where a file has its array. Files are mapped for a moment each, so that what was read does not stay in memory."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int

    def map(self, path: Path, mode: Any = "r") -> NDArray[Any]:
        return np.asarray(np.memmap(str(path), self.dtype, mode, self.offset, self.shape))


class Block:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.devices: set[str] = set()  # that computed the fields opened so far
        self._sound: dict[str, _Layout] = {}

    def open(self, field: str) -> NDArray[Any] | None:
        """A field, left on disk. None if it is missing or damaged."""
        path = self.folder / f"{field}.npy"
        try:
            if field not in self._sound:
                self._sound[field] = self._verify(path)
            return self._sound[field].map(path)
        except (OSError, ValueError):
            return None

    def _verify(self, path: Path) -> _Layout:
        with path.open("rb") as file:
            end = file.seek(-DEVICE_BYTES - CHECKSUM_BYTES, os.SEEK_END) + DEVICE_BYTES
            device, checksum = file.read(DEVICE_BYTES), file.read()
            if checksum != _checksum(file, end):
                raise ValueError("damaged")
            file.seek(0)
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            layout = _Layout(dtype, shape, file.tell())
        self.devices.add(device.decode().strip())
        with contextlib.suppress(OSError):  # a read-only cache still serves
            os.utime(self.folder)
        return layout

    @contextlib.contextmanager
    def writing(self, device: str) -> Iterator["Sink"]:
        """Yield a function that takes entries in any order. On success, the fields that the block lacked appear."""
        drafts: dict[str, _Layout | None] = {}

        def put(field: str, total: int, places: NDArray[np.intp], values: NDArray[Any]) -> None:
            if field not in drafts:
                wanted = self.open(field) is None
                drafts[field] = _allocate(scratch / field, values.dtype, (total, *values.shape[1:])) if wanted else None
            if layout := drafts[field]:
                layout.map(scratch / field, "r+")[places] = values

        with _advice_on_failure(), scratch_folder(self.folder.parent) as scratch:
            yield put
            self.folder.mkdir(exist_ok=True)
            for field in filter(drafts.get, drafts):
                with (scratch / field).open("a+b") as file:
                    file.write(device.encode().ljust(DEVICE_BYTES)[:DEVICE_BYTES])
                    file.write(_checksum(file, file.tell()))
                (scratch / field).replace(self.folder / f"{field}.npy")
        _make_room(keep=self.folder.parent)


def _allocate(path: Path, dtype: np.dtype[Any], shape: tuple[int, ...]) -> _Layout:
    """The zeros are written out: were the disk to fill under a mapped file, the process would be killed."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        layout = _Layout(dtype, shape, file.tell())
        for left in range(int(np.prod(shape)) * dtype.itemsize, 0, -PIECE_BYTES):
            file.write(bytes(min(left, PIECE_BYTES)))
    return layout


def _checksum(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    checksum = 0
    for left in range(size, 0, -PIECE_BYTES):
        checksum = zlib.crc32(file.read(min(left, PIECE_BYTES)), checksum)
    return checksum.to_bytes(CHECKSUM_BYTES)


@contextlib.contextmanager
def _advice_on_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to the cache: {error}. Free some space, or set ELKBENCH_CACHE.") from None


def read_field(path: Path, field: str, rows: int) -> tuple[NDArray[Any], str] | None:
    """One field in memory, and the device that computed it. None if it is missing or damaged."""
    block = Block(path)
    values = block.open(field)
    return None if values is None or len(values) != rows else (np.array(values), block.devices.pop())


def write_block(path: Path, fields: Mapping[str, NDArray[Any]], device: str) -> None:
    with Block(path).writing(device) as put:
        for field, values in fields.items():
            put(field, len(values), np.arange(len(values)), values)


def limit_bytes() -> float:
    try:
        return float(os.environ.get("ELKBENCH_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    except ValueError:
        raise InputError("ELKBENCH_CACHE_GB must be a number.") from None


def _make_room(keep: Path) -> None:
    """Drop the least recently used blocks of other cells, so that a large suite holds about one cell at a time."""
    blocks = []
    for path in keep.parent.glob("[!.]*/[!.]*"):
        with contextlib.suppress(FileNotFoundError):  # another run may be making room too
            files = path.iterdir() if path.is_dir() else [path]  # a block was one file in earlier releases
            blocks.append((path.stat().st_mtime, sum(file.stat().st_size for file in files), path))
    excess = sum(size for _, size, _ in blocks) - limit_bytes()
    for _, size, path in sorted(blocks):
        if excess > 0 and path.parent != keep:
            with contextlib.suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            excess -= size
