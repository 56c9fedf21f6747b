"""An entry's checksums: of its predictions, and of each part of its result. They show which part was edited."""

import json
from pathlib import Path

from elkbench.common.storage import file_digest, json_digest
from elkbench.results.model import Result

FILE = "checksums.json"
# An author may correct the first three by hand, and the verdict of a rerun comes later.
_UNCOVERED = {"description", "author", "link", "rerun", "failed_rerun"}


def compute(folder: Path, result: Result) -> dict[str, str]:
    # Defaults are left out, so that a later release can add a field without changing old checksums.
    parts = result.model_dump(mode="json", exclude_defaults=True, exclude=_UNCOVERED)
    predictions = folder / "predictions.npz"
    found = {key: json_digest(value) for key, value in parts.items()}
    return found | {"predictions": file_digest(predictions) if predictions.is_file() else ""}


def write_checksums(folder: Path, result: Result) -> None:
    (folder / FILE).write_text(json.dumps(compute(folder, result), indent=1) + "\n", encoding="utf-8")


def entry_digest(folder: Path, result: Result) -> str:
    """Stands for all that a rerun vouches for."""
    return json_digest(compute(folder, result))


def edited_parts(folder: Path, result: Result) -> list[str]:
    with (folder / FILE).open("rb") as file:
        recorded, found = dict(json.loads(file.read(2**16))), compute(folder, result)
    return [str(key) for key in found | recorded if recorded.get(key) != found.get(key)]
