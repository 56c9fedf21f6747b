"""Activations that a user has already computed, in a safetensors or NumPy file."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from elkbench.errors import CellFailure, InputError
from elkbench.lm.features.states import Index, States
from elkbench.methods import ModelInfo, Read

MAX_NPZ_BYTES = 4_000_000_000  # it is unpacked whole, and the other kinds are mapped
SHAPES = {
    "last_token": ("rows", "layers", "width"),
    "pair": ("rows", "layers", "2", "width"),
    "tokens": ("rows", "layers", "tokens", "width"),
    "mask": ("rows", "tokens"),
}


class StoredArrays:
    """A file's arrays, checked against each other, and left on disk."""

    def __init__(self, path: Path, rows: int) -> None:
        self.name = path.name
        arrays = _open(path)
        if len(arrays) == 1 and not arrays.keys() & SHAPES.keys():
            arrays = {"last_token": arrays.popitem()[1]}
        self.arrays = {name: array for name, array in arrays.items() if name in SHAPES}
        if not self.arrays.keys() - {"mask"}:
            raise InputError(f"{path.name} has no array named last_token, pair or tokens. It has {sorted(arrays)}.")
        if "tokens" in self.arrays and "mask" not in self.arrays:
            raise InputError(f"{path.name} has tokens, and no mask [rows, tokens] that tells them from padding.")
        sizes = {"rows": rows, "2": 2}
        for name, array in self.arrays.items():
            axes = SHAPES[name]
            if name != "mask" and array.ndim == len(axes) - 1:  # a single layer
                self.arrays[name] = array[:, None]
            shape = tuple(self.arrays[name].shape)
            if len(shape) != len(axes) or shape != tuple(map(sizes.setdefault, axes, shape)) or not all(shape):
                raise InputError(
                    f"In {path.name}, {name} has shape {list(array.shape)}. It must be [{', '.join(axes)}], with the "
                    f"table's {rows:,} rows and the other arrays' sizes."
                )
        self.info = ModelInfo(sizes["layers"], sizes["width"])

    def take(self, name: str, rows: Index, layers: tuple[int, ...] | None = None) -> NDArray[np.float32]:
        if name not in self.arrays:
            raise CellFailure("not stored", f"The method reads {name}, which {self.name} does not hold.")
        array = self.arrays[name]
        values = array[rows] if layers is None else array[rows[:, None], np.array(layers) - 1]
        return np.asarray(values if isinstance(values, np.ndarray) else values.float(), np.float32)


class StoredStates(States):
    """The rows with some `numbers` in a file. It holds one site, which is read as the residual stream."""

    def __init__(self, stored: StoredArrays, numbers: Index) -> None:
        self.stored, self.numbers = stored, numbers

    def read(self, index: Index, read: Read) -> NDArray[np.float32]:
        if read.site != "residual" or read.gradient:
            wanted = "gradients" if read.gradient else f"the site {read.site}"
            raise CellFailure("not stored", f"The method reads {wanted}, and {self.stored.name} has states alone.")
        name = {"last": "last_token", "pair": "pair"}.get(read.positions, "tokens")
        if name == "last_token" and name not in self.stored.arrays and "tokens" in self.stored.arrays:
            name = "tokens"
        values = self.stored.take(name, self.numbers[index], read.layers)
        if name == "tokens":
            values = self._at_positions(values, index, read.positions)
        if not np.isfinite(values).all():
            raise InputError(f"In {self.stored.name}, {name} has values that are NaN or infinite.")
        return values

    def _at_positions(self, values: NDArray[np.float32], index: Index, positions: str) -> NDArray[np.float32]:
        """Wherever the file has its padding, each row's tokens come first, and zeros follow."""
        stored, mask = self._stored_mask(index), self.mask(index)
        lengths = mask.sum(axis=1)
        if not lengths.all():
            raise InputError(f"In {self.stored.name}, the mask leaves a row with no token.")
        packed = np.zeros_like(values)
        packed.swapaxes(1, 2)[mask] = values.swapaxes(1, 2)[stored]
        if positions == "mean":
            return np.asarray(packed.sum(axis=2) / lengths[:, None, None], np.float32)
        return packed[np.arange(len(index)), :, lengths - 1] if positions == "last" else packed

    def _stored_mask(self, index: Index) -> NDArray[np.bool_]:
        return self.stored.take("mask", self.numbers[index]).astype(bool)

    def mask(self, index: Index) -> NDArray[np.bool_]:
        return ~np.sort(~self._stored_mask(index), axis=1)

    def field(self, index: Index, name: str) -> NDArray[Any]:
        raise CellFailure("not stored", f"The method reads x.{name}, and {self.stored.name} has states alone.")


def _open(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".safetensors":
            from safetensors.torch import load_file  # NumPy has no bfloat16

            return dict(load_file(path))
        if path.suffix.lower() not in (".npy", ".npz"):
            raise InputError(f"{path.name} is not a .safetensors, .npy or .npz file.")
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"last_token": loaded}
        else:
            with loaded:
                if sum(member.file_size for member in loaded.zip.infolist()) > MAX_NPZ_BYTES:
                    raise InputError(f"{path.name} unpacks to more than {MAX_NPZ_BYTES:,} bytes. Use safetensors.")
                arrays = dict(loaded)
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, SafetensorError) as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None
    return {name: array for name, array in arrays.items() if np.asarray(array).dtype.kind in "biuf"}
