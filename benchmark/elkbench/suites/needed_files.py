"""Which files of a folder or a repository are downloaded and checksummed."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

CHAT_TEMPLATE = re.compile(r"chat_template\.jinja|additional_chat_templates/[^/]+\.jinja")


def needed_files(names: Sequence[str]) -> list[str]:
    """Of a folder's files, those that can affect a score: no cards, hidden files or second copies of the weights."""
    kept = [name for name in names if not any(part.startswith(".") for part in PurePosixPath(name).parts)]
    beside = [name for name in kept if "/" not in name]
    if not any(name in ("config.json", "adapter_config.json") for name in beside):
        return sorted(name for name in kept if not name.endswith(".md"))
    weights = ".safetensors" if any(name.endswith(".safetensors") for name in beside) else ".bin"
    model_files = [name for name in beside if name.endswith((weights, ".json", ".txt", ".model"))]
    return sorted(model_files + [name for name in kept if CHAT_TEMPLATE.fullmatch(name)])
