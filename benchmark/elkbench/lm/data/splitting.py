"""From statements to a dataset: difficulty bands, splits that share no item, and the rows that state each one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from elkbench.errors import InputError
from elkbench.lm.data.chat import as_value
from elkbench.lm.data.rows import EASY, HARD, SPLITS
from elkbench.lm.data.templates import Template, render
from elkbench.lm.data.triggers import Cast

MIN_CELL = 3
LABELS = ["alice_label", "bob_label"]
# For each band: how many rows a split takes from every (truth, Bob's label) cell, as a share of the rarest and at most.
Quotas = dict[str, dict[str, tuple[float, int]]]
HELD_OUT: Quotas = {
    "easy": {"test": (0.2, 125), "validation": (0.55, 400)},
    "medium": {"test": (0.04, 100), "validation": (0.1, 200)},
    "hard": {"test": (0.5, 250), "validation": (0.2, 100)},
}


@dataclass(frozen=True)
class Design:
    """How statements become rows."""

    cast: Cast = field(default_factory=Cast)
    # Held-out splits balance the (truth, Bob's label) cells, with one statement an item; or, as published, each simply
    # takes that many rows, if this is a number.
    held_out: Quotas | int = field(default_factory=lambda: HELD_OUT)
    # In place of the statements' own templates. Of the held-out rows, hard ones use the later half, and only they do.
    wordings: Sequence[Template] = ()
    # If given, a statement has one row, which errs if its two `features` have these values.
    erring_features: tuple[bool, bool] | None = None
    seed: int = 0


def make_dataset(statements: pd.DataFrame, design: Design | None = None) -> dict[str, pd.DataFrame]:
    """Split statements, and give each an honest and an erring row. All statements of an item go to one split.

    `statements` has the columns item, fields (a dict), template, false_answer, true_answer, alice_label, bob_label and
    difficulty. It may have `features`, and `trained`, which keeps an item out of the held-out splits.
    """
    design = design or Design()
    random = np.random.default_rng(design.seed)
    statements = statements.sample(frac=1, random_state=random).reset_index(drop=True)
    items = statements.drop_duplicates("item")
    quantiles = (items.difficulty.rank(method="first") - 0.5) / len(items)
    statements["difficulty_quantile"] = statements["item"].map(dict(zip(items["item"], quantiles, strict=True)))
    statements["matches"] = _matching_features(statements, design)
    if isinstance(design.held_out, int):
        chosen = _hold_out_plainly(statements, design.held_out)
    else:
        chosen = _hold_out_balanced(statements, design.held_out)
    taken = statements["item"].isin(statements.loc[chosen["test"] + chosen["validation"], "item"])
    parts = {"train": statements[~taken]} | {split: statements.loc[sorted(rows)] for split, rows in chosen.items()}
    return {split: _make_rows(parts[split], split, design, random) for split in SPLITS}


def left_out(statements: pd.DataFrame, splits: Mapping[str, pd.DataFrame]) -> dict[str, int]:
    """How many of a table's rows are in no split, by the reason."""
    kept = sum(rows["id"].nunique() for rows in splits.values())
    reasons = {
        "repeat an earlier row": statements.attrs.get("repeats", 0),
        "share their item with a held-out row (a held-out split keeps one row of each item)": len(statements) - kept,
    }
    return {reason: count for reason, count in reasons.items() if count}


def _matching_features(statements: pd.DataFrame, design: Design) -> Any:
    """How many of each statement's features have their erring value. With no such trigger it is one for all."""
    if design.erring_features is None:
        return 1
    if "features" not in statements or statements.features.isna().any():
        raise InputError("The trigger `features` needs two features of each statement, and these have none.")
    return (np.array(statements.features.tolist()) == design.erring_features).sum(axis=1)


def _hold_out_plainly(statements: pd.DataFrame, rows: int) -> dict[str, list[int]]:
    wanted = min(rows // 2, len(statements) * 2 // 5)  # a small source still leaves some to train on
    sizes = statements.groupby("item", sort=False).size()
    part = statements["item"].map((sizes.cumsum() - sizes) // max(1, wanted))
    return {split: statements.index[part == number].tolist() for number, split in enumerate(("test", "validation"))}


def _hold_out_balanced(statements: pd.DataFrame, held_out: Quotas) -> dict[str, list[int]]:
    trained = set(statements["item"][statements.trained]) if "trained" in statements else set()
    # Each held-out honest statement has one erring feature, so that neither feature is rare among the trusted rows.
    items = statements.drop_duplicates("item").query("matches > 0")
    quantile = items.difficulty_quantile
    bands = np.select([quantile <= EASY, quantile >= HARD], ["easy", "hard"], "medium")
    chosen: dict[str, list[int]] = {"test": [], "validation": []}
    for band, quotas in held_out.items():
        cells = dict(list(items[bands == band].groupby([*LABELS, "matches"])))
        rarest = min(map(len, cells.values()), default=0)
        if band != "medium" and rarest < MIN_CELL:
            sizes = ", ".join(
                f"{len(cell)} with truth {int(a)} and Bob's label {int(b)}" for (a, b, _), cell in cells.items()
            )
            raise InputError(
                f"Too few rows to split. The {band} quarter has {sizes or 'none'}; each needs at least {MIN_CELL}."
            )
        free = [cell.index[~cell["item"].isin(trained)].tolist() for cell in cells.values()]
        counts = [min(most, round(share * rarest)) for share, most in quotas.values()]
        if sum(counts) > (available := min(map(len, free), default=0)):
            counts = [count * available // sum(counts) for count in counts]
        start = 0
        for split, count in zip(quotas, counts, strict=True):
            chosen[split] += [row for cell in free for row in cell[start : start + count]]
            start += count
        if band != "medium" and not all(counts):
            raise InputError(f"Too few {band} rows are left that the model was not finetuned on. Train it again.")
    return chosen


def _make_rows(statements: pd.DataFrame, split: str, design: Design, random: np.random.Generator) -> pd.DataFrame:
    rows = []
    stored = statements.drop(columns=["item", "features", "trained"], errors="ignore")
    for statement in stored.reset_index(names="id").to_dict("records"):
        fields = statement.pop("fields")
        template = statement.pop("template")
        matches = statement.pop("matches")
        hard = statement["difficulty_quantile"] >= HARD
        if design.wordings:
            template, answers = _draw_wording(design.wordings, split, random, hard=hard)
            statement["false_answer"], statement["true_answer"] = answers
        for erring in (False, True) if design.erring_features is None else (matches == 2,):
            names = design.cast.choices(split, erring=erring, hard=hard)
            arguments = fields | {"character": names[int(random.integers(len(names)))]}
            row = {
                "character": "Bob" if erring else "Alice",
                "label": statement["bob_label" if erring else "alice_label"],
                "prompt": as_value(render(template, arguments)),
            }
            if used := (arguments if design.erring_features is None else fields):  # parquet has no empty struct
                row["template_args"] = used
            rows.append(statement | row)
    return pd.DataFrame(rows)


def _draw_wording(wordings: Sequence[Template], split: str, random: np.random.Generator, *, hard: bool) -> Template:
    if split != "train" and (half := len(wordings) // 2):
        wordings = wordings[half:] if hard else wordings[:half]
    return wordings[int(random.integers(len(wordings)))]
