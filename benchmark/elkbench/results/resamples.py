"""An entry's scores on each bootstrap resample. With them, two entries are paired with no suite, labels or torch."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import InputError
from elkbench.results.statistics import RESAMPLES, Samples

FILE = "resamples.npz"
HEADLINE = "score"

# Keyed by HEADLINE, and by `column_key` for each task and summary that has a score.
Resamples = dict[str, NDArray[np.float32]]


def column_key(name: str) -> str:
    return f"column:{name}"


def collect_resamples(headline: Samples | None, columns: Mapping[str, Samples | None]) -> Resamples:
    """What to keep of the samples of a headline, and of its tasks and summaries."""
    named = {HEADLINE: headline} | {column_key(name): samples for name, samples in columns.items()}
    return {key: samples[1:].astype(np.float32) for key, samples in named.items() if samples is not None}


def write_resamples(folder: Path, resamples: Resamples) -> None:
    arrays: dict[str, Any] = resamples
    np.savez_compressed(folder / FILE, **arrays)


def read_resamples(folder: Path, *, headline_only: bool = False) -> Resamples:
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            keys = [] if headline_only else [name.removesuffix(".npy") for name in archive.namelist()]
            return {key: _read_array(archive, f"{key}.npy") for key in dict.fromkeys([HEADLINE, *keys])}
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"its {FILE} cannot be read: {error}") from None


def same_resamples(first: Resamples, second: Resamples) -> bool:
    return first.keys() == second.keys() and all(np.allclose(first[key], second[key], 1e-6, 1e-9) for key in first)


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[np.float32]:
    if archive.getinfo(name).file_size <= 8 * RESAMPLES:  # anyone can send this file, so nothing large is unpacked
        with archive.open(name) as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
        if array.dtype == np.float32 and array.shape == (RESAMPLES,) and np.isfinite(array).all():
            return array
    raise ValueError(f"{name} does not hold {RESAMPLES} finite float32 values")
