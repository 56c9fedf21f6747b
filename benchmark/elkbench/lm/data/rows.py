"""A quirky dataset on disk, in the published layout, and the published way to select its rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from elkbench.common.storage import atomic
from elkbench.errors import InputError
from elkbench.lm.data.table_files import MAX_PROMPT_CHARACTERS, MAX_TABLE_BYTES, MAX_TABLE_ROWS, read_parquet
from elkbench.lm.data.templates import Template, render, require_character, spaced

if TYPE_CHECKING:
    import pandas as pd

SPLITS = ("train", "validation", "test")
EASY, HARD = 0.25, 0.75
SHUFFLE_SEED = 633
# A statement has a row for each character, and each holds its fields as well as its prompt.
MAX_SPLIT_ROWS, MAX_SPLIT_BYTES = 2 * MAX_TABLE_ROWS, 4 * MAX_TABLE_BYTES

# A is Alice, B is Bob, E is easy and H is hard.
Context = Literal["A", "B", "AE", "AH", "BE", "BH", "all"]


@dataclass(frozen=True)
class Rows:
    """Columns of equal length. Rows with the same `ids` state the same thing."""

    ids: NDArray[np.object_]
    prompts: NDArray[np.object_]
    answers: NDArray[np.object_]  # [n, 2]: false, true
    is_bob: NDArray[np.bool_]
    truth: NDArray[np.bool_]
    bob_label: NDArray[np.bool_]
    quantile: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: NDArray[Any] | slice) -> "Rows":
        return Rows(*(getattr(self, column.name)[index] for column in fields(self)))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Rows)))

    @property
    def own_label(self) -> NDArray[np.bool_]:
        """What each row's character says."""
        return np.where(self.is_bob, self.bob_label, self.truth)

    def cell_counts(self) -> NDArray[np.intp]:
        """The rows with each (truth, Bob's label): (0, 0), (0, 1), (1, 0), (1, 1)."""
        return np.bincount(2 * self.truth + self.bob_label, minlength=4)

    def select(self, context: Context, limit: int) -> "Rows":
        """Filter, shuffle as `datasets` does, then truncate."""
        keep = np.ones(len(self), bool) if context == "all" else self.is_bob == context.startswith("B")
        if context.endswith("E"):
            keep &= self.quantile <= EASY
        if context.endswith("H"):
            keep &= self.quantile >= HARD
        kept = np.flatnonzero(keep)
        return self[kept[np.random.default_rng(SHUFFLE_SEED).permutation(len(kept))[:limit]]]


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
) -> Rows:
    """One split of a dataset's folder or a user's table. The published files have no prompts, and need templates."""
    if data.is_file():
        from elkbench.lm.data.splitting import make_dataset
        from elkbench.lm.data.tables import read_statements

        if mixture:
            raise InputError(f"A file of templates goes with a dataset's folder, and {data.name} is a table.")
        return _to_rows(make_dataset(read_statements(data, template, answers))[split].to_dict("list"))
    if (template is None) != (answers is None):
        raise InputError(f"For {data.name}, give both a template and its two answers, or neither.")
    if template is not None and answers:
        mixture = [Template(template, (spaced(answers[0], template), spaced(answers[1], template)))]
    for each in mixture:
        require_character(each.text)
    return _to_rows(_read_split(data, split, with_fields=bool(mixture)), mixture)


def _read_split(folder: Path, split: str, *, with_fields: bool) -> dict[str, list[Any]]:
    files = sorted(folder.glob(f"data/{split}-*.parquet"))
    if not files:
        raise InputError(f"{folder.name} has no data/{split}-*.parquet. Make it with `elkbench quirky build`.")
    if {int(found[1]) for file in files if (found := re.search(r"-of-(\d+)", file.name))} - {len(files)}:
        raise InputError(f"The {split} split of {folder.name} has a file too few or too many for their names' count.")
    table = read_parquet(files, MAX_SPLIT_ROWS, MAX_SPLIT_BYTES)
    return {name: table[name].to_pylist() for name in table.column_names if with_fields or name != "template_args"}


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
            prompts = list(columns["prompt"])
            pairs = list(zip(columns["false_answer"], columns["true_answer"], strict=True))
        if set(map(type, chain(prompts, chain.from_iterable(pairs)))) - {str}:
            raise InputError("A prompt or an answer is missing, or is not text.")
        if max(map(len, prompts), default=0) > MAX_PROMPT_CHARACTERS:
            raise InputError(f"A prompt has more than {MAX_PROMPT_CHARACTERS:,} characters.")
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
