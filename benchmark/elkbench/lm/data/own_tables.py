"""A user's own setting: a table of prompts or transcripts, each with a label, of which some are trusted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import InputError
from elkbench.lm.data.chat import as_prompt, is_conversation, messages_of
from elkbench.lm.data.rows import Rows
from elkbench.lm.data.table_files import MAX_PROMPT_CHARACTERS, is_filled, read_table
from elkbench.lm.data.tables import read_boolean, read_prompt
from elkbench.lm.data.templates import spaced

MAX_TESTED_ROWS = 100_000
SPLITS = {"trusted": "trusted", "train": "trusted", "tested": "tested", "test": "tested", "unlabeled": "unlabeled"}
# Each split stands for a band of difficulty, which gives it blocks of its own in the cache.
_QUANTILES = {"trusted": 0.0, "unlabeled": 0.5, "tested": 1.0}


class _Row(NamedTuple):
    prompt: str  # with its response
    response: str
    split: str
    label: bool
    anomalous: bool
    item: str


@dataclass(frozen=True)
class OwnTable:
    """In `rows`, the ids are the rows' numbers, `truth` is the label, and `is_bob` is what a detector must flag."""

    rows: Rows
    splits: NDArray[np.object_]
    responses: NDArray[np.object_]  # the end of each prompt; empty where there is none
    items: NDArray[np.object_]  # rows of one item are resampled together

    def select(self, *splits: str) -> Rows:
        return self.rows[np.isin(self.splits, splits)]


def numbers_of(rows: Rows) -> NDArray[np.intp]:
    """Where in their table some rows are."""
    return rows.ids.astype(np.intp)


def read_own_table(path: Path, answers: tuple[str, str] | None, *, needs_prompts: bool) -> OwnTable:
    if not path.is_file():
        raise InputError(f"{path.name} is a folder. Give a CSV, JSONL or parquet table.")
    lines = read_table(path, ["label", "split"])
    columns = {name for _, line in lines for name in line}
    found: list[_Row] = []
    tested_by_prompt: dict[str, bool] = {}
    for number, line in lines:
        try:
            row = _read_row(line, columns, needs_prompts=needs_prompts)
            tested = row.split == "tested"
            if row.prompt and tested_by_prompt.setdefault(row.prompt, tested) != tested:
                raise InputError("the same text is both tested and fitted on. Keep it in one split.")
        except InputError as error:
            raise InputError(f"{path.name}, line {number}: {error}") from None
        found.append(row._replace(item=row.item or str(len(found))))
    for split in ("trusted", "tested"):
        if not any(row.split == split for row in found):
            raise InputError(f"{path.name} has no row whose split is {split}.")
    if sum(row.split == "tested" for row in found) > MAX_TESTED_ROWS:
        raise InputError(f"{path.name} has more than {MAX_TESTED_ROWS:,} tested rows.")
    prompts, responses, splits, labels, anomalous, items = np.array(found, object).T
    pairs = [[spaced(answer, prompt) for answer in answers] if answers else ["", ""] for prompt in prompts]
    rows = Rows(
        ids=np.arange(len(found)).astype(str).astype(object),
        prompts=prompts,
        answers=np.array(pairs, object),
        is_bob=anomalous.astype(bool),
        truth=labels.astype(bool),
        bob_label=labels.astype(bool),
        quantile=np.array([_QUANTILES[split] for split in splits]),
    )
    return OwnTable(rows, splits, responses, items)


def _read_row(line: dict[str, Any], columns: set[str], *, needs_prompts: bool) -> _Row:
    def cell(name: str) -> Any:
        if name not in columns:
            raise InputError(f"there is no {name} among the columns {', '.join(line)}.")
        if not is_filled(line.get(name)):
            raise InputError(f"{name} is empty.")
        return line[name]

    split = SPLITS.get(str(cell("split")).strip().lower())
    if split is None:
        raise InputError(f"split is {line['split']!r}, and must be trusted, tested or unlabeled.")
    label, anomalous = (
        split != "unlabeled" and read_boolean(name, cell(name))
        for name in ("label", "anomalous" if "anomalous" in columns else "label")
    )
    prompt_column = "messages" if "messages" in columns and "prompt" not in columns else "prompt"
    prompt = read_prompt(cell(prompt_column)) if needs_prompts or is_filled(line.get(prompt_column)) else ""
    response = str(cell("response")) if needs_prompts and "response" in columns else ""
    if is_conversation(prompt):
        messages = messages_of(prompt) + ([{"role": "assistant", "content": response}] if response else [])
        prompt = as_prompt(messages)
        response = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
    elif response:
        prompt += spaced(response, prompt)
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the text has more than {MAX_PROMPT_CHARACTERS:,} characters.")
    return _Row(prompt, response.strip(), split, label, anomalous, str(cell("item")) if "item" in columns else "")
