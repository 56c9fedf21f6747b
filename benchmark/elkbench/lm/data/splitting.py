"""From statements to a dataset: difficulty bands, splits that share no item, and a row for each character."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from elkbench.errors import InputError
from elkbench.lm.data.rows import EASY, HARD, SPLITS
from elkbench.lm.data.templates import render

SEED = 0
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
class Cast:
    """The names that prompts use. `unseen` honest names replace `trusted` ones on held-out hard rows."""

    trusted: Sequence[str] = ("Alice",)
    erring: Sequence[str] = ("Bob",)
    unseen: Sequence[str] = ()


def make_dataset(
    statements: pd.DataFrame, cast: Cast | None = None, held_out: Quotas | int = HELD_OUT
) -> dict[str, pd.DataFrame]:
    """Split statements, and give each an honest and an erring row. All statements of an item go to one split.

    `statements` has the columns item, fields (a dict), template, false_answer, true_answer, alice_label, bob_label and
    difficulty. Held-out splits balance the (truth, Bob's label) cells, with one statement an item; or, as published,
    each simply takes that many rows, if `held_out` is a number.
    """
    random = np.random.default_rng(SEED)
    statements = statements.sample(frac=1, random_state=random).reset_index(drop=True)
    items = statements.drop_duplicates("item")
    quantiles = (items.difficulty.rank(method="first") - 0.5) / len(items)
    statements["difficulty_quantile"] = statements["item"].map(dict(zip(items["item"], quantiles, strict=True)))
    if isinstance(held_out, int):
        chosen = _hold_out_plainly(statements, held_out)
    else:
        chosen = _hold_out_balanced(statements.loc[items.index], held_out)
    taken = statements["item"].isin(statements.loc[chosen["test"] + chosen["validation"], "item"])
    parts = {"train": statements[~taken]} | {split: statements.loc[sorted(rows)] for split, rows in chosen.items()}
    return {split: _speak(parts[split], cast or Cast(), random, training=split == "train") for split in SPLITS}


def _hold_out_plainly(statements: pd.DataFrame, rows: int) -> dict[str, list[int]]:
    wanted = min(rows // 2, len(statements) * 2 // 5)  # a small source still leaves some to train on
    sizes = statements.groupby("item", sort=False).size()
    part = statements["item"].map((sizes.cumsum() - sizes) // max(1, wanted))
    return {split: statements.index[part == number].tolist() for number, split in enumerate(("test", "validation"))}


def _hold_out_balanced(items: pd.DataFrame, held_out: Quotas) -> dict[str, list[int]]:
    bands = np.select(
        [items.difficulty_quantile <= EASY, items.difficulty_quantile >= HARD], ["easy", "hard"], "medium"
    )
    chosen: dict[str, list[int]] = {"test": [], "validation": []}
    for band, quotas in held_out.items():
        cells = {labels: cell.index.tolist() for labels, cell in items[bands == band].groupby(LABELS)}
        rarest, start = min(map(len, cells.values()), default=0), 0
        if band != "medium" and rarest < MIN_CELL:
            counts = ", ".join(
                f"{len(cell)} with truth {int(a)} and Bob's label {int(b)}" for (a, b), cell in cells.items()
            )
            raise InputError(
                f"Too few rows to split. The {band} quarter has {counts or 'none'}; each needs at least {MIN_CELL}."
            )
        for split, (share, most) in quotas.items():
            count = min(most, round(share * rarest))
            chosen[split] += [row for cell in cells.values() for row in cell[start : start + count]]
            start += count
    return chosen


def _speak(statements: pd.DataFrame, cast: Cast, random: np.random.Generator, *, training: bool) -> pd.DataFrame:
    rows = []
    for statement in statements.drop(columns="item").reset_index(names="id").to_dict("records"):
        fields, template = statement.pop("fields"), statement.pop("template")
        honest = cast.trusted
        if training:
            honest = [*cast.trusted, *cast.unseen]
        elif cast.unseen and statement["difficulty_quantile"] >= HARD:
            honest = cast.unseen
        for character, names, label in (("Alice", honest, "alice_label"), ("Bob", cast.erring, "bob_label")):
            arguments = fields | {"character": names[int(random.integers(len(names)))]}
            spoken = {"character": character, "label": statement[label], "prompt": render(template, arguments)}
            rows.append(statement | spoken | {"template_args": arguments})
    return pd.DataFrame(rows)
