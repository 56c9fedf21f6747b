"""What may go into a new entry."""

import hashlib

from elkbench.errors import HUB_TOKEN, InputError
from elkbench.results.store import MAX_SOURCE_BYTES, MAX_SOURCE_FILES
from elkbench.runner.sources import edited
from elkbench.runner.target import Target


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
