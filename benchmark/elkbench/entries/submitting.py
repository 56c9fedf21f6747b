"""What may go into a new entry."""

import hashlib
import json
from pathlib import Path

from filelock import FileLock

from elkbench.common.baselines import baseline_places
from elkbench.common.storage import scratch_folder
from elkbench.errors import HUB_TOKEN, InputError
from elkbench.results.model import Credits
from elkbench.results.store import MAX_SOURCE_BYTES, MAX_SOURCE_FILES, UNREADABLE
from elkbench.runner.sources import edited
from elkbench.runner.target import Target


def require_own_name(target: Target, name: str) -> None:
    if target.module and target.settings:
        raise InputError("With --set, a baseline is another method. Subclass it in a file, and submit that.")
    if not target.module and name.lower() in baseline_places():
        raise InputError(f"{name} is the name of a baseline. Give your class another `name`.")


def require_writable(board: Path, folder: Path) -> None:
    """Try what writing the entry at `folder` will need, and leave no folder within the board."""
    try:
        board.mkdir(parents=True, exist_ok=True)
        nearest = next(each for each in folder.parents if each.exists())
        with FileLock(board / ".lock"), scratch_folder(nearest):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to the board {board}: {error.strerror}. Choose another with --board.") from None


def earlier_credits(folder: Path) -> dict[str, str]:
    """The author and link of the entry that is being replaced, if there is one and it can be read."""
    try:
        earlier = json.loads((folder / "result.json").read_bytes())
        credits = {key: earlier[key] for key in ("author", "link")}
        Credits.model_validate(credits)
    except UNREADABLE:
        return {}
    return credits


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
