"""The files of a method's folder that go with it: to another machine, or into an entry."""

import ast
import contextlib
import glob
import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from elkbench.errors import HUB_TOKEN, InputError
from elkbench.results.store import MAX_SOURCE_BYTES, MAX_SOURCE_FILES
from elkbench.runner.footprint import Footprint, edited, own_name
from elkbench.runner.target import Target

# Their libraries open them without Python, so the worker does not hear of it.
_OPENED_NATIVELY = (".safetensors", ".parquet", ".arrow", ".h5", ".hdf5", ".onnx", ".sqlite")


def named_files(target: Target, known: Iterable[str] = ()) -> list[str]:
    """The files of the folder that the method's code names, in an import or a string, whether or not it gets there."""
    if target.module:
        return []
    found, texts = dict.fromkeys([target.file]), [(target.root, target.content)]
    texts += [(target.root, text.encode()) for text in (target.pickled.listings.values() if target.pickled else ())]

    def add(paths: Iterable[Path]) -> None:
        for path in paths:
            if (name := own_name(path, target.root)) and name not in found and path.is_file():
                found[name] = None
                if path.suffix == ".py":
                    texts.append((path.parent, path.read_bytes()))

    add(target.root / name for name in known)
    while texts:
        folder, text = texts.pop()
        for pattern in set(_patterns(text)):
            for start in {folder, target.root}:
                with contextlib.suppress(OSError, ValueError):  # most strings are no file's name
                    add(start.glob(pattern))
    return sorted(found.keys() - {target.file})


def _patterns(text: bytes) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return
    strings = []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for parts in (".".join([*start, alias.name]).removesuffix(".*").split(".") for alias in node.names):
                for end in range(1, len(parts) + 1):
                    yield from ("/".join(parts[:end]) + ending for ending in (".py", "/__init__.py"))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append(glob.escape(node.value))
        elif isinstance(node, ast.JoinedStr):
            pieces = [glob.escape(str(each.value)) if isinstance(each, ast.Constant) else "*" for each in node.values]
            strings.append(re.sub(r"\*+", "*", "".join(pieces)))
    names = {each.removeprefix("*/").strip("/") for each in strings if len(each) < 200 and re.search(r"\w", each)}
    folders = [name for name in names if re.fullmatch(r"[\w-]+", name)]
    for name in names:
        if ".." not in name.split("/") and re.search(r"[^/]\.\w+$", name):
            yield from (name, *(f"{folder}/{name}" for folder in folders))  # as in here / "data" / "table.csv"
    yield from (f"{name}.py" for name in folders)  # as in import_module("helper")


def natively_opened(target: Target, known: Iterable[str]) -> list[str]:
    return [name for name in named_files(target, known) if name.endswith(_OPENED_NATIVELY)]


def source_digests(target: Target, footprint: Footprint) -> dict[str, str]:
    """The method's own files, without those that it writes itself."""
    own = sorted(footprint.own.items())
    return {
        name: digest for name, digest in own if name == target.file or str(target.root / name) not in footprint.written
    }


def read_sources(target: Target, digests: dict[str, str]) -> dict[str, bytes]:
    """The files for an entry, as they were during the run."""
    siblings = [target.root / name for name in digests if name != target.file and (target.root / name).is_file()]
    if len(digests) > MAX_SOURCE_FILES:
        raise InputError(
            f"The method uses {len(digests):,} files of its folder, and an entry holds {MAX_SOURCE_FILES:,}."
        )
    if len(target.content) + sum(path.stat().st_size for path in siblings) > MAX_SOURCE_BYTES:
        largest = max(siblings, key=lambda path: path.stat().st_size).name
        raise InputError(
            f"With {largest}, the method's files pass the {MAX_SOURCE_BYTES:,} bytes that an entry holds. "
            "Have the method download large files, as from the Hugging Face Hub."
        )
    found = {path.relative_to(target.root).as_posix(): path.read_bytes() for path in siblings}
    found[target.file] = target.content
    for name, digest in digests.items():
        if name not in found or hashlib.sha256(found[name]).hexdigest() != digest:
            raise edited(name)
        if HUB_TOKEN.search(found[name].decode("latin-1")):
            raise InputError(f"{name} holds a Hugging Face token, and an entry is public. Take the token out.")
    return found
