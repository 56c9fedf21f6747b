"""`elkbench.hub_file`: weights that are too large for an entry."""

import re
from pathlib import Path

from elkbench.errors import InputError


def hub_file(repository: str, filename: str, *, revision: str) -> Path:
    """Download a file of a public model repository on the Hugging Face Hub, or find it in the Hub's cache.

    Args:
        repository: OWNER/NAME.
        filename: The file's path within the repository.
        revision: A commit's full hash. A branch or a tag can move, and a rerun would then get other weights.

    Returns:
        Where the file is on this machine.
    """
    from huggingface_hub import hf_hub_download

    if not re.fullmatch("[0-9a-f]{40}", revision):
        raise InputError(f"The revision of {repository} must be a commit's hash of 40 digits, and is {revision!r}.")
    return Path(hf_hub_download(repository, filename, revision=revision, token=False))
