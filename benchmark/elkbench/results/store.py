"""A board on disk: results/<suite>/<track>/<name>/ holds result.json, predictions.npz and the method's source."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from elkbench.errors import InputError
from elkbench.results.model import FORMAT, Result
from elkbench.storage import atomic, require_format

# Keyed by cell, then by what the cell calls each array.
Predictions = dict[str, dict[str, NDArray[Any]]]
_REPLACED = ".replaced-"


@dataclass(frozen=True)
class Entry:
    folder: Path
    result: Result

    def predictions(self) -> Predictions:
        found: Predictions = {}
        try:
            with np.load(self.folder / "predictions.npz", allow_pickle=False) as file:
                for key in file.files:
                    cell, _, array = key.rpartition(":")
                    found.setdefault(cell, {})[array] = file[key]
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The predictions of {self.result.name} cannot be read: {error}") from None
        return found


def entry_folder(board: Path, suite: str, version: int, track: str, name: str) -> Path:
    return board / "results" / (suite if version == 1 else f"{suite}-v{version}") / track / name


def require_free(folder: Path) -> None:
    if folder.exists() or folder.with_name(_REPLACED + folder.name).exists():
        raise InputError(
            f"The board has an entry named {folder.name} already. Give your class another `name`, or use --replace."
        )


def write_entry(
    board: Path, result: Result, predictions: Predictions, sources: Mapping[str, bytes], *, replace: bool
) -> Path:
    folder = entry_folder(board, result.suite.name, result.suite.version, result.track, result.name)
    replaced = folder.with_name(_REPLACED + folder.name)
    arrays: dict[str, Any] = {f"{cell}:{key}": array for cell, own in predictions.items() for key, array in own.items()}
    board.mkdir(parents=True, exist_ok=True)
    with FileLock(board / ".lock"):
        if not replace:
            require_free(folder)
        with atomic(folder) as draft:
            draft.mkdir()
            (draft / "result.json").write_text(result.model_dump_json(indent=1) + "\n", encoding="utf-8")
            np.savez_compressed(draft / "predictions.npz", **arrays)
            for name, content in () if result.source.is_baseline else sources.items():
                (draft / "source" / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / "source" / name).write_bytes(content)
            if folder.exists():  # the old entry stays readable until the new one is in its place
                shutil.rmtree(replaced, ignore_errors=True)
                folder.rename(replaced)
        shutil.rmtree(replaced, ignore_errors=True)
    return folder


def read_entries(board: Path) -> tuple[list[Entry], list[str]]:
    """A board's entries, and a message for each one that cannot be read."""
    entries, damaged = [], []
    for folder in sorted(board.glob("results/*/*/*/")):
        successor = folder.with_name(folder.name.removeprefix(_REPLACED))
        if successor.name.startswith(".") or (successor != folder and successor.exists()):
            continue
        try:
            data = json.loads((folder / "result.json").read_bytes())
            require_format(data.get("format") if isinstance(data, dict) else None, FORMAT, "result.json")
            entries.append(Entry(folder, Result.parse(data, "result.json")))
        except (OSError, ValueError, InputError) as error:
            damaged.append(f"{folder}: {error}")
    return entries, damaged
