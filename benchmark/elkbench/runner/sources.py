"""A method's source: the files of its folder that it opens, without those that are hidden or that it writes."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elkbench.common.baselines import PACKAGE, baseline_folder
from elkbench.common.storage import file_digest
from elkbench.errors import InputError
from elkbench.runner.target import Target

_PACKAGES = {"site-packages", "dist-packages"}
_SYSTEM = (f"{Path(os.__file__).parent}/", "/proc/", "/sys/", "/dev/")
_CACHES = re.compile(r"(?i)cache|torchinductor|/\.|/elkbench-|/models--")  # whose files workers can share safely
_COMPILED = re.compile(r"/__pycache__/([^/.]+)\.[^/]+\.pyc$")
# Their libraries open them without Python, so such a file counts as opened if the code has its name.
_OPENED_NATIVELY = (".safetensors", ".parquet", ".arrow", ".h5", ".hdf5", ".onnx", ".sqlite")


@dataclass(frozen=True)
class Opened:
    """What a worker has read."""

    sources: frozenset[str] = frozenset()  # by their names in the method's folder
    changed: frozenset[str] = frozenset()  # paths, anywhere, of those that were written during the run
    modules: frozenset[str] = frozenset()  # the top-level ones that are loaded

    def with_report(self, report: dict[str, list[str]]) -> "Opened":
        for name in report.get("sources", ()):
            if name.startswith("/") or ".." in name.split("/"):
                raise InputError(f"The source file {name!r} is outside the method's folder.")
        return Opened(**{key: known.union(report.get(key, ())) for key, known in vars(self).items()})


class OpenedFiles:
    """Inside the worker: an audit hook that notes each file that Python opens."""

    def __init__(self, target: Target) -> None:
        self.listening = True  # an audit hook cannot be removed
        self._target = target
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._baselines = f"{target.root}/{PACKAGE}/"
        # An environment, or a checkout of elkbench, may lie within the method's folder.
        folders = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1], baseline_folder()]
        self._foreign = tuple(f"{folder}/" for folder in folders if target.root in folder.parents)
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.listening and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(path)
            if not arguments[2] & os.O_WRONLY:
                self._read.add(path)

    def report(self) -> dict[str, list[str]]:
        """The fields of `Opened`, for what was read since the last report."""
        read, self._read = self._read, set()
        sources, changed = [], []
        for path in {_source_of(path) for path in read}:
            name = self._name(path)
            if name and path not in self._written and Path(path).is_file():
                sources.append(name)
            is_shared = name or not (is_installed(path) or _CACHES.search(path.rpartition("/")[0]))
            if is_shared and _changed_during_run(Path(path), self._target):
                changed.append(path)
        return {
            "sources": sources,
            "changed": changed,
            "modules": [name for name in sys.modules.copy() if "." not in name],
        }

    def _name(self, path: str) -> str | None:
        if self._target.module:  # a baseline's data is the package's
            is_own = path.startswith(self._baselines) and path.endswith(".py")
        else:
            is_own = path.startswith(str(self._target.root)) and not path.startswith(self._foreign)
        return own_name(Path(path), self._target.root) if is_own else None


def _source_of(path: str) -> str:
    """An import may open only the compiled copy of its file."""
    return _COMPILED.sub(r"/\1.py", path)


def own_name(path: Path, root: Path) -> str | None:
    """A file's name in the method's folder. Hidden files, which is where people keep their keys, have none."""
    if not path.is_relative_to(root):
        return None
    parts = path.relative_to(root).parts
    foreign = any(part.startswith(".") or part in _PACKAGES or part == "__pycache__" for part in parts)
    return None if foreign or not parts else "/".join(parts)


def is_installed(path: str) -> bool:
    return path.startswith(_SYSTEM) or any(f"/{folder}/" in path for folder in _PACKAGES)


def _changed_during_run(path: Path, target: Target) -> bool:
    return os.path.isfile(path) and target.found_at < path.stat().st_mtime_ns <= time.time_ns()  # noqa: PTH113


def source_text(target: Target, names: Iterable[str]) -> str:
    """The method's code, with that of the modules among `names`."""
    modules = [target.root / name for name in names if name.endswith(".py") and name != target.file]
    return b"\n".join([target.content, *(path.read_bytes() for path in modules)]).decode(errors="replace")


def named_files(target: Target, opened: Iterable[str]) -> set[str]:
    """The opened files, and those whose names the code has: what the method may yet open, or opens natively."""
    if target.module:
        return set()
    found = set(opened)
    while more := _named_in(source_text(target, found), target.root, target.root) - found:
        found |= more
    return found


def _named_in(text: str, folder: Path, root: Path) -> set[str]:
    found = set()
    for path in folder.glob("*"):
        word = path.stem if path.suffix == ".py" else path.name
        in_full = re.search(rf"(?<![\w-]){re.escape(word)}(?!\w)", text)
        by_pattern = path.suffix and re.search(rf"[*}}]{re.escape(path.suffix)}\b", text)  # as in f"layer-{n}.npy"
        if (in_full or by_pattern or word == "__init__") and (name := own_name(path, root)):
            found |= {name} if path.is_file() else _named_in(text, path, root)
    return found


def source_digests(target: Target, opened: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each source file. A data file that changed during the run is taken for the method's output."""
    names = {name for name in opened if (target.root / name).is_file()}
    if any(suffix in source_text(target, names) for suffix in _OPENED_NATIVELY):
        names |= {name for name in named_files(target, names) if name.endswith(_OPENED_NATIVELY)}
    digests = {target.file: hashlib.sha256(target.content).hexdigest()}
    for name in names - {target.file}:
        if not _changed_during_run(target.root / name, target):
            digests[name] = file_digest(target.root / name)
        elif name.endswith(".py"):
            raise edited(name)
    return dict(sorted(digests.items()))


def edited(name: str) -> InputError:
    return InputError(f"{name} was edited during the run. Run the method again.")
