"""What a pull request may do to the board that it starts from."""

import re
from collections.abc import Sequence
from pathlib import Path

from elkbench.common.baselines import baseline_places
from elkbench.results.checksums import entry_digest
from elkbench.results.store import Entry


def change_faults(entries: Sequence[Entry], base: Sequence[Entry], sender: str | None) -> dict[Path, list[str]]:
    """The changes that are not allowed, by the folder that they are made to. `sender` is a GitHub login."""
    before = {entry.folder_names: entry for entry in base}
    kept = {entry.folder_names for entry in entries}
    faults = {entry.folder: ["it was removed"] for entry in base if entry.folder_names not in kept}
    for entry in entries:
        if found := _faults(entry, before.get(entry.folder_names), sender):
            faults[entry.folder] = found
    return faults


def _faults(entry: Entry, earlier: Entry | None, sender: str | None) -> list[str]:
    result, faults = entry.result, []
    if result.rerun and result.rerun != (earlier and earlier.result.rerun):
        faults.append("its rerun mark is new, and only the board's keepers give one")
    if earlier is None:
        if result.name.lower() in baseline_places() and not result.source.is_baseline:
            faults.append("its name is a baseline's")
        return faults
    same_content = entry_digest(entry.folder, result) == entry_digest(earlier.folder, earlier.result)
    if same_content and result.failed_rerun != earlier.result.failed_rerun:
        faults.append("the record of its failed rerun was changed, and only the board's keepers may do that")
    if (not same_content or result != earlier.result) and not _is_author(sender, earlier):
        faults.append(f"it was changed, and its author on the board does not include @{sender or 'the sender'}")
    return faults


def _is_author(login: str | None, entry: Entry) -> bool:
    """By the author that the board has already: the one in the pull request is the sender's own word."""
    logins = re.findall(r"(?<![\w.])@([a-z0-9-]+)", entry.result.author.lower())
    return login is not None and login.lower() in logins
