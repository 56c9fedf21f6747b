"""METHOD as it is typed: a file, FILE:Class, or a baseline's name."""

import time
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from elkbench.common.baselines import baseline_folder, baseline_places
from elkbench.errors import InputError

MAX_FILE_BYTES = 10_000_000
INSIDE_WORKER = "ELKBENCH_WORKER"  # a variable that is set where a method is imported


@dataclass(frozen=True)
class Pickled:
    """A class, an instance or an estimator of the caller's process."""

    content: bytes
    listings: dict[str, str]  # the text of its code by file name, which a notebook's cells have in memory alone
    search_path: tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """Where a method is. The file is read once, so that editing it during a run changes nothing."""

    path: str
    content: bytes
    class_name: str | None = None
    module: str | None = None  # set for a baseline, which is part of a package
    pickled: Pickled | None = None  # in place of a file; `path` is then a name in the folder of its siblings
    live: object = None  # the pickled method itself, where it runs in the caller's process
    settings: dict[str, Any] = field(default_factory=dict)  # values for its attributes
    working_folder: str | None = None  # by default, the caller's
    found_at: int = field(default_factory=time.time_ns)

    def __str__(self) -> str:
        return self.module or Path(self.path).name

    @property
    def root(self) -> Path:
        """The folder from which the method's files are named."""
        return Path(self.path).parents[self.module.count(".") if self.module else 0]

    @property
    def file(self) -> str:
        return Path(self.path).relative_to(self.root).as_posix()


def find_target(method: str) -> Target:
    baselines = baseline_places()
    file, colon, class_name = method.rpartition(":")
    if not colon or Path(method).is_file():
        file, class_name = method, ""
    path = Path(file).expanduser()
    if method in baselines:
        module, _, class_name = baselines[method].partition(":")
        return baseline_target(module, class_name)
    if not (path.is_file() or path.suffix or "/" in file):
        from elkbench.common.schema import lookup

        lookup(method, baselines, "baseline or file")
    try:
        with path.open("rb") as source:
            content = source.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{file} is larger than {MAX_FILE_BYTES:,} bytes. Keep data in a file beside it.")
        if path.suffix == ".ipynb":
            raise InputError(f"{file} is a notebook. In it, call elkbench.run(YourClass), or save the class as a file.")
        decode_source(content)
        return Target(str(path.resolve()), content, class_name or None)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read {file} as Python source ({error}). Save it as UTF-8.") from None


def baseline_target(module: str, class_name: str | None) -> Target:
    path = baseline_folder().parent / f"{module.replace('.', '/')}.py"
    return Target(str(path), path.read_bytes(), class_name, module)
