"""METHOD as it is typed: a file, FILE:Class, or a baseline's name."""

from dataclasses import dataclass
from importlib.util import decode_source, find_spec
from pathlib import Path

from elkbench.errors import InputError
from elkbench.schema import lookup

MAX_SOURCE_BYTES = 10_000_000


@dataclass(frozen=True)
class Target:
    """Where a method is. The text is read once, so that editing the file during a run changes nothing."""

    path: str
    text: str
    class_name: str | None = None
    module: str | None = None  # set for a baseline, which is part of a package

    def __str__(self) -> str:
        return self.module or Path(self.path).name


def find_target(method: str) -> Target:
    from elkbench_baselines import BASELINES

    file, colon, class_name = method.rpartition(":")
    if not colon or Path(method).is_file():
        file, class_name = method, ""
    path = Path(file).expanduser()
    if method in BASELINES or not (path.is_file() or path.suffix or "/" in file):
        module, _, class_name = lookup(method, BASELINES, "baseline or file").partition(":")
        package = find_spec("elkbench_baselines")
        assert package and package.origin
        path = Path(package.origin).parent / f"{module.replace('.', '/')}.py"
        return Target(str(path), path.read_text(encoding="utf-8"), class_name, f"elkbench_baselines.{module}")
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(f"{file} is larger than {MAX_SOURCE_BYTES:,} bytes. Keep data in a file beside it.")
        return Target(str(path.resolve()), decode_source(path.read_bytes()), class_name or None)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read {file} as Python source ({error}). Save it as UTF-8.") from None
