"""Writing the site into a folder that may hold an earlier one, and a user's own files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from elkbench.common.storage import atomic
from elkbench.errors import InputError

MANIFEST = ".elkbench-site"


def write_files(folder: Path, names: Sequence[str], contents: Iterable[str | bytes]) -> None:
    """Replace what an earlier build wrote, as its manifest lists it, and touch nothing else."""
    manifest = folder / MANIFEST
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the site needs a folder.")
    earlier = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else set()
    if taken := [name for name in names if name not in earlier and (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists, and elkbench did not write it. Choose another folder.")
    _record(manifest, {*earlier, *names})  # first, so that an interrupted build can be run again
    for name in earlier - set(names):
        if (stale := folder / name).is_file() and stale.resolve().is_relative_to(folder.resolve()):
            stale.unlink()
    for name, content in zip(names, contents, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    _record(manifest, set(names))


def _record(manifest: Path, names: set[str]) -> None:
    with atomic(manifest) as draft:
        draft.write_text("\n".join(sorted(names)) + "\n", encoding="utf-8")
