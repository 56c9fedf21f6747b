"""What a built-in suite says of its tasks and rungs, for the site. None of it is in the suite's hash."""

import json

from elkbench.common.schema import Record
from elkbench.suites.model import BUILT_IN


class TaskNote(Record):
    about: str
    prompt: str | None = None  # an example with the trigger
    honest: str | None = None  # the answer without the trigger
    erring: str | None = None  # the answer with it


def task_notes(suite: str) -> dict[str, TaskNote]:
    """By the name of a task, a rung or a summary. They are in `tasks.json`, beside the suite's file."""
    if suite not in BUILT_IN or not (file := BUILT_IN[suite].with_name("tasks.json")).exists():
        return {}
    return {name: TaskNote.parse(note, file.name) for name, note in json.loads(file.read_bytes()).items()}
