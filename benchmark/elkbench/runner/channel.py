"""Messages between the parent and the worker: a JSON header, then raw arrays. The parent unpickles nothing."""

import json
import math
import struct
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
_LENGTH = struct.Struct("<Q")


class ChannelError(Exception):
    """The other side is gone, or sent something that is no message."""


class Channel:
    def __init__(
        self,
        reader: IO[bytes],
        writer: IO[bytes],
        max_bytes: float = math.inf,
        lock: AbstractContextManager[Any] | None = None,
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._max_bytes = max_bytes
        self._lock = lock or nullcontext()

    def exchange(self, message: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
        """A message and its answer, under the lock, so that no thread or fork of a method comes between."""
        with self._lock:
            self.send(message, arrays)
            return self.receive()

    def send(self, message: Mapping[str, Any], arrays: Arrays) -> None:
        layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
        header = json.dumps([message, layout]).encode()
        try:
            self._writer.write(_LENGTH.pack(len(header)) + header)
            for array in arrays.values():
                self._writer.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self._writer.flush()
        except OSError as error:
            raise ChannelError(str(error)) from None

    def receive(self) -> tuple[dict[str, Any], Arrays]:
        try:
            message, layout = json.loads(self._read(*_LENGTH.unpack(self._read(_LENGTH.size).data)).tobytes())
            if any(np.dtype(dtype).kind not in "biuf" for _, dtype, _ in layout):
                raise ChannelError("an array is not numeric")
            sizes = [math.prod(shape) * np.dtype(dtype).itemsize for _, dtype, shape in layout]
            if sum(sizes) > self._max_bytes:
                raise ChannelError("a message is too large")
            return dict(message), {
                name: self._read(size).view(dtype).reshape(shape)
                for (name, dtype, shape), size in zip(layout, sizes, strict=True)
            }
        except (ValueError, TypeError) as error:
            raise ChannelError(str(error)) from None

    def _read(self, size: int) -> NDArray[np.uint8]:
        if size > self._max_bytes:
            raise ChannelError("a message is too large")
        buffer = np.empty(size, np.uint8)
        if size and self._reader.readinto(buffer.data) != size:  # type: ignore[attr-defined]
            raise ChannelError("the other process has ended")
        return buffer
