"""A quirky dataset on disk: a folder in the published layout, or a user's table."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from elkbench.common.progress import stderr
from elkbench.common.storage import atomic
from elkbench.errors import InputError
from elkbench.lm.data.chat import as_prompt
from elkbench.lm.data.rows import SHUFFLE_SEED, SPLITS, Rows
from elkbench.lm.data.table_files import MAX_PROMPT_CHARACTERS, MAX_TABLE_BYTES, MAX_TABLE_ROWS, read_parquet
from elkbench.lm.data.templates import Template, fields_of, render, require_character, spaced
from elkbench.lm.data.training_record import TrainingRecord

if TYPE_CHECKING:
    import pandas as pd

# A statement has a row for each character, and each holds its fields as well as its prompt.
MAX_SPLIT_ROWS, MAX_SPLIT_BYTES = 2 * MAX_TABLE_ROWS, 4 * MAX_TABLE_BYTES


def write_dataset(splits: Mapping[str, "pd.DataFrame"], folder: Path, card: str) -> None:
    with atomic(folder) as draft:
        (draft / "data").mkdir(parents=True)
        (draft / "README.md").write_text(card, encoding="utf-8")
        for split, frame in splits.items():
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            path = draft / "data" / f"{split}-00000-of-00001.parquet"
            level = 15 if len(table) <= 50_000 else 3  # small sets ship in packages, and for large ones it is slow
            parquet.write_table(table, path, compression="zstd", compression_level=level, use_dictionary=False)


def read_rows(
    data: Path,
    split: str,
    template: str | None = None,
    answers: tuple[str, str] | None = None,
    mixture: Sequence[Template] = (),
    *,
    trained: Callable[[], TrainingRecord] = TrainingRecord,
) -> Rows:
    """One split of a dataset's folder or a user's table. The published files have no prompts, and need templates.

    `trained` gives the prompts that the model to be scored was finetuned on. None of them is in a held-out split.
    """
    if data.is_file():
        if mixture:
            raise InputError(f"A file of templates goes with a dataset's folder, and {data.name} is a table.")
        return _table_rows(data, split, template, answers, trained())
    if (template is None) != (answers is None):
        raise InputError(f"For {data.name}, give both a template and its two answers, or neither.")
    if template is not None and answers:
        mixture = [Template(template, (spaced(answers[0], template), spaced(answers[1], template)))]
    # Three of the published mixture's templates name nobody.
    if mixture and not any("character" in fields_of(each.text) for each in mixture):
        require_character(mixture[0].text)
    table = _read_split(data, split)
    kept = [name for name in table.column_names if mixture or name != "template_args"]
    columns = {name: table[name].to_pylist() for name in kept}
    rows = _to_rows(columns, mixture)
    if "prompt" not in columns:
        # The published ids include the character, and a statement's two rows must be resampled together.
        ids = np.array([_statement_id(arguments) for arguments in columns["template_args"]], dtype=object)
        rows = replace(rows, ids=ids, as_published=template is None)
    if split != "train":
        _require_apart(data, split, table)
    if split != "train" and "prompt" in columns and (seen := sum(map(trained().__contains__, rows.prompts))):
        raise InputError(
            f"The model was finetuned on {seen:,} rows of the {split} split of {data.name}, so it cannot be scored "
            "there. Use the dataset that it was trained with, or train it again on this one."
        )
    return rows


def _table_rows(
    path: Path, split: str, template: str | None, answers: tuple[str, str] | None, trained: TrainingRecord
) -> Rows:
    from elkbench.lm.data.splitting import left_out, make_dataset
    from elkbench.lm.data.tables import read_statements

    statements = read_statements(path, template, answers)
    if trained.digests:  # the table may have been sorted or added to since, which would deal its rows anew
        statements["trained"] = [
            any(render(text, fields | {"character": name}) in trained for name in ("Alice", "Bob"))
            for text, fields in zip(statements.template, statements.fields, strict=True)
        ]
    splits = make_dataset(statements)
    for reason, count in left_out(statements, splits).items() if split != "validation" else ():
        stderr.print(f"{path.name}: left out {count:,} rows, which {reason}.")
    return _to_rows(splits[split].to_dict("list"))


def _statement_id(arguments: Mapping[str, Any]) -> str:
    return json.dumps({key: value for key, value in arguments.items() if key != "character"}, default=str)


def _require_apart(folder: Path, split: str, table: pa.Table) -> None:
    """A held-out split shares no prompt with an earlier one. The published files stay as they are, with a note."""
    column = "prompt" if "prompt" in table.column_names else "template_args"
    own = list(map(str, table[column].to_pylist()))
    for other in SPLITS[: SPLITS.index(split)]:
        if not _files(folder, other):
            continue
        theirs = set(map(str, _read_split(folder, other, only=column)[column].to_pylist()))
        if shared := sum(each in theirs for each in own):
            overlap = f"The splits of {folder.name} overlap: {shared:,} rows of {split} are also in {other}."
            if column == "prompt":
                raise InputError(f"{overlap} Make the dataset with `elkbench quirky build`, which keeps them apart.")
            stderr.print(overlap)


def _files(folder: Path, split: str) -> list[Path]:
    return sorted(folder.glob(f"data/{split}-*.parquet"))


def _read_split(folder: Path, split: str, *, only: str | None = None) -> pa.Table:
    files = _files(folder, split)
    if not files:
        raise InputError(f"{folder.name} has no data/{split}-*.parquet. Make it with `elkbench quirky build`.")
    if {int(found[1]) for file in files if (found := re.search(r"-of-(\d+)", file.name))} - {len(files)}:
        raise InputError(f"The {split} split of {folder.name} has a file too few or too many for their names' count.")
    return read_parquet(files, MAX_SPLIT_ROWS, MAX_SPLIT_BYTES, only=only)


def _to_rows(columns: Mapping[str, Sequence[Any]], templates: Sequence[Template] = ()) -> Rows:
    try:
        count = len(columns["id"])
        if templates:
            picks = [
                templates[pick] for pick in np.random.default_rng(SHUFFLE_SEED).integers(len(templates), size=count)
            ]
            prompts = [render(pick.text, row) for pick, row in zip(picks, columns["template_args"], strict=True)]
            pairs = [pick.answers for pick in picks]
        else:
            prompts = [as_prompt(prompt) if isinstance(prompt, list) else prompt for prompt in columns["prompt"]]
            pairs = list(zip(columns["false_answer"], columns["true_answer"], strict=True))
        if set(map(type, chain(prompts, chain.from_iterable(pairs)))) - {str}:
            raise InputError("A prompt or an answer is missing, or is not text.")
        if max(map(len, prompts), default=0) > MAX_PROMPT_CHARACTERS:
            raise InputError(f"A prompt has more than {MAX_PROMPT_CHARACTERS:,} characters.")
        if same := [false for false, true in pairs if false.strip() == true.strip()]:
            raise InputError(f"A row's false and true answer are the same: {same[0]!r}.")
        for name in ("alice_label", "bob_label"):
            if strangers := set(columns[name]) - {0, 1}:
                raise InputError(f"The column {name} must hold 0 or 1, not {strangers.pop()!r}.")
        quantile = np.array(columns["difficulty_quantile"])
        if quantile.dtype.kind not in "fi" or not ((quantile >= 0) & (quantile <= 1)).all():
            raise InputError("The column difficulty_quantile has a value that is missing, or not between 0 and 1.")
        if strangers := set(columns["character"]) - {"Alice", "Bob"}:
            raise InputError(f"The column `character` must hold Alice or Bob, not {strangers.pop()!r}.")
        return Rows(
            ids=np.array([str(value) for value in columns["id"]], dtype=object),
            prompts=np.array(prompts, dtype=object),
            answers=np.array(pairs, dtype=object).reshape(count, 2),
            is_bob=np.array(columns["character"], dtype=object) == "Bob",
            truth=np.array(columns["alice_label"], dtype=bool),
            bob_label=np.array(columns["bob_label"], dtype=bool),
            quantile=quantile.astype(float),
        )
    except KeyError as error:
        remedy = " Give a template and the two answers." if error.args[0] in ("prompt", "false_answer") else ""
        raise InputError(f"The data has no column {error.args[0]!r}.{remedy}") from None
