"""The files that a method uses: its own, which go into an entry, and the others, on which its cells also depend."""

import hashlib
import os
import re
import site
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elkbench.common.storage import file_digest
from elkbench.errors import InputError
from elkbench.runner.target import Target, baseline_folder

_PACKAGES = {"site-packages", "dist-packages"}
_SHARED_SAFELY = re.compile(r"(?i)cache|torchinductor|/\.")  # where libraries keep what they compile or download
_SYSTEM = (f"{Path(os.__file__).parent}/", "/proc/", "/sys/", "/dev/")


@dataclass
class Footprint:
    own: dict[str, str] = field(default_factory=dict)  # SHA-256, by name within the method's folder
    others: dict[str, str] = field(default_factory=dict)  # size and time of change, by path
    written: list[str] = field(default_factory=list)  # paths
    scratch: list[str] = field(default_factory=list)  # paths of what it read, and was written during the run

    def add(self, other: "Footprint") -> None:
        for name, digest in other.own.items():
            if self.own.setdefault(name, digest) != digest and name.endswith(".py"):
                raise edited(name)
        self.others = other.others | self.others
        self.written = sorted({*self.written, *other.written})

    def holds(self, target: Target) -> bool:
        """Whether every file is still as it was."""
        return all(stamp(path) == then for path, then in self.others.items()) and all(
            own_digest(target, name) == then for name, then in self.own.items()
        )


def edited(name: str) -> InputError:
    return InputError(f"{name} was edited during the run. Run the method again.")


def stamp(path: str) -> str:
    try:
        found = Path(path).stat()
    except OSError:
        return ""
    return f"{found.st_size} {found.st_mtime_ns}"


def own_digest(target: Target, name: str) -> str:
    if name == target.file:
        return hashlib.sha256(target.content).hexdigest()
    return file_digest(target.root / name) if (target.root / name).is_file() else ""


def own_name(path: Path, root: Path) -> str | None:
    """A file's name in the method's folder. Hidden files, which is where people keep their keys, have none."""
    if not path.is_relative_to(root):
        return None
    parts = path.relative_to(root).parts
    foreign = any(part.startswith(".") or part in _PACKAGES or part == "__pycache__" for part in parts)
    return None if foreign or not parts else "/".join(parts)


def is_installed(path: str) -> bool:
    return path.startswith(_SYSTEM) or any(f"/{folder}/" in path for folder in _PACKAGES)


class Listener:
    """Inside the worker: hears of every file that Python opens."""

    def __init__(self, target: Target) -> None:
        self.target, self._listening = target, True
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._digests: dict[tuple[str, str], str] = {}
        self._own = f"{target.root}/elkbench_baselines/" if target.module else str(target.root / "_")[:-1]
        # An environment, or a checkout of elkbench, may lie within the method's folder.
        packages = [Path(__file__).parents[1], baseline_folder()]
        within = [f"{folder}/" for folder in (sys.prefix, sys.base_prefix, *packages)]
        self._foreign = tuple(folder for folder in within if folder.startswith(self._own) and folder != self._own)
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._listening and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(path)
            if not arguments[2] & os.O_WRONLY:
                self._read.add(path)

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """For what the harness itself reads."""
        self._listening = False
        try:
            yield
        finally:
            self._listening = True

    def collect(self, modules: Iterable[str]) -> Footprint:
        """What was used since the last call. `modules` are the files of those that are imported."""
        (read, self._read), found = (self._read, set()), Footprint()
        # Installing a package changes the folder that holds it.
        found.others = {folder: stamp(folder) for folder in site.getsitepackages()}
        found.own[self.target.file] = own_digest(self.target, self.target.file)
        found.written = [path for path in self._written.copy() if own_name(Path(path), self.target.root)]
        with self.deaf():
            for path in (read | set(modules)) - {self.target.path}:
                if "/__pycache__/" not in path:
                    self._place(path, found)
        return found

    def _place(self, path: str, found: Footprint) -> None:
        inside = path.startswith(self._own) and not path.startswith(self._foreign)
        name = own_name(Path(path), self.target.root) if inside else None
        if self.target.module and not path.endswith(".py"):  # a baseline's data is the package's
            name = None
        if name is None and is_installed(path):
            return
        try:
            status = Path(path).stat()
        except (OSError, ValueError):
            return
        if not stat.S_ISREG(status.st_mode):
            return
        if not path.endswith(".py") and self.target.found_at < status.st_mtime_ns <= time.time_ns():
            if name or not _SHARED_SAFELY.search(str(Path(path).parent)):
                found.scratch.append(path)
            name = None
        if path in self._written:
            return
        if name is None:
            found.others[path] = stamp(path)
            return
        if (key := (name, stamp(path))) not in self._digests:
            self._digests[key] = own_digest(self.target, name)
        found.own[name] = self._digests[key]
