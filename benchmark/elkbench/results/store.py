"""A board on disk: results/<suite>/<track>/<name>/ holds the result, its predictions and the method's source."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.common.storage import atomic, require_format
from elkbench.errors import InputError
from elkbench.results import checksums
from elkbench.results.model import FORMAT, FailedRerun, Rerun, Result
from elkbench.results.resamples import Resamples, write_resamples

MAX_RESULT_BYTES = 50_000_000
MAX_PREDICTION_BYTES = 1_000_000_000  # unpacked
MAX_SOURCE_BYTES, MAX_SOURCE_FILES = 50_000_000, 1000
# What reading a damaged JSON or NumPy file can raise.
UNREADABLE = (
    *(OSError, ValueError, TypeError, KeyError, EOFError, RuntimeError, MemoryError, OverflowError),
    *(zipfile.BadZipFile, zlib.error),
)

# Keyed by cell, then by what the cell calls each array.
Predictions = dict[str, dict[str, NDArray[Any]]]
_REPLACED = ".replaced-"


@dataclass(frozen=True)
class Entry:
    folder: Path
    result: Result

    @property
    def folder_names(self) -> tuple[str, str, str]:
        """The names of its suite's, its track's and its own folder."""
        return self.folder.parents[1].name, self.folder.parent.name, self.folder.name.removeprefix(_REPLACED)

    def predictions(self) -> Predictions:
        found: Predictions = {}
        try:
            with zipfile.ZipFile(self.folder / "predictions.npz") as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_PREDICTION_BYTES:
                    raise ValueError(f"they unpack to more than {MAX_PREDICTION_BYTES:,} bytes")
                for name in archive.namelist():
                    cell, _, array = name.removesuffix(".npy").rpartition(":")
                    with archive.open(name) as file:
                        found.setdefault(cell, {})[array] = np.lib.format.read_array(file, allow_pickle=False)
        except UNREADABLE as error:
            raise InputError(f"The predictions of {self.result.name} cannot be read: {error}") from None
        return found


def entry_folder(board: Path, suite: str, version: int, track: str, name: str) -> Path:
    return board / "results" / (suite if version == 1 else f"{suite}-v{version}") / track / name


def require_free(folder: Path, *, replace: bool = False) -> None:
    for other in folder.parent.glob("*/"):
        name = other.name.removeprefix(_REPLACED)
        if name == folder.name and not replace:
            raise InputError(
                f"The board has an entry named {name} already. Give your class another `name`, or use --replace."
            )
        if name != folder.name and name.lower() == folder.name.lower():  # they would be one folder on macOS
            raise InputError(f"{folder.name} differs from the entry {name} only in case. Give it another `name`.")


def write_entry(
    board: Path,
    result: Result,
    predictions: Predictions,
    sources: Mapping[str, bytes],
    *,
    replace: bool,
    resamples: Resamples | None = None,
) -> Path:
    from filelock import FileLock

    folder = entry_folder(board, result.suite.name, result.suite.version, result.track, result.name)
    replaced = folder.with_name(_REPLACED + folder.name)
    arrays: dict[str, Any] = {f"{cell}:{key}": array for cell, own in predictions.items() for key, array in own.items()}
    if sum(array.nbytes + 256 for array in arrays.values()) > MAX_PREDICTION_BYTES:
        raise InputError(f"The predictions pass the {MAX_PREDICTION_BYTES:,} bytes that an entry holds.")
    board.mkdir(parents=True, exist_ok=True)
    with FileLock(board / ".lock"):
        require_free(folder, replace=replace)
        with atomic(folder) as draft:
            draft.mkdir()
            _write_result(draft / "result.json", result)
            np.savez_compressed(draft / "predictions.npz", **arrays)
            if resamples is not None:
                write_resamples(draft, resamples)
            checksums.write_checksums(draft, result)
            for name, content in () if result.source.is_baseline else sources.items():
                (draft / "source" / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / "source" / name).write_bytes(content)
            if folder.exists():  # the old entry stays readable until the new one is in its place
                shutil.rmtree(replaced, ignore_errors=True)
                folder.rename(replaced)
        shutil.rmtree(replaced, ignore_errors=True)
    return folder


def mark_entry(entry: Entry, verdict: Rerun | FailedRerun) -> None:
    """Record how an entry's rerun went, in place of any earlier verdict."""
    from filelock import FileLock

    with FileLock(entry.folder.parents[3] / ".lock"):
        if _read_entry(entry.folder) != entry:
            raise InputError(f"{entry.result.name} was replaced while it was being rerun.")
        held = isinstance(verdict, Rerun)
        marks = {"rerun": verdict if held else None, "failed_rerun": None if held else verdict}
        with atomic(entry.folder / "result.json") as draft:
            _write_result(draft, entry.result.model_copy(update=marks))


def _write_result(path: Path, result: Result) -> None:
    if len(content := (result.model_dump_json(indent=1) + "\n").encode()) > MAX_RESULT_BYTES:
        raise InputError(f"The result passes the {MAX_RESULT_BYTES:,} bytes that an entry holds.")
    path.write_bytes(content)


def _read_entry(folder: Path) -> Entry:
    path = folder / "result.json"
    if path.is_symlink() or path.stat().st_size > MAX_RESULT_BYTES:
        raise InputError(f"result.json is a link, or larger than {MAX_RESULT_BYTES:,} bytes")
    data = json.loads(path.read_bytes())
    require_format(data.get("format") if isinstance(data, dict) else None, FORMAT, "result.json")
    return Entry(folder, Result.parse(data, "result.json"))


def read_entries(board: Path) -> tuple[list[Entry], list[str]]:
    """A board's entries, and a message for each one that cannot be read."""
    entries, damaged = [], []
    names = {folder.with_name(folder.name.removeprefix(_REPLACED)) for folder in board.glob("results/*/*/*/")}
    for folder in sorted(each for each in names if not each.name.startswith(".")):
        try:
            entries.append(_read_either(folder))
        except (*UNREADABLE, InputError) as error:
            damaged.append(f"{folder}: {error}")
    return entries, damaged


def _read_either(folder: Path) -> Entry:
    """While an entry is being replaced, and after a kill at that moment, the old one stands aside."""
    try:
        return _read_entry(folder)
    except FileNotFoundError:
        try:
            return _read_entry(folder.with_name(_REPLACED + folder.name))
        except FileNotFoundError:
            return _read_entry(folder)
