"""Datasets whose trigger, names and wordings are drawn from a seed: the tasks of `core`, and tables built like them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from elkbench.errors import InputError
from elkbench.lm.data.builders.wordings import draw_wordings
from elkbench.lm.data.splitting import HELD_OUT, Design, Quotas, left_out, make_dataset
from elkbench.lm.data.tables import read_statements
from elkbench.lm.data.templates import fields_of, read_templates, require_character
from elkbench.lm.data.triggers import Trigger, draw_cast

# For each character: 480 easy rows to fit on, 200 that choose a layer, and 800 hard ones to score.
CORE_HELD_OUT: Quotas = {
    "easy": {"test": (0.2, 50), "validation": (0.5, 120)},
    "medium": {"test": (0.02, 5), "validation": (0.02, 15)},
    "hard": {"test": (0.45, 200), "validation": (0.25, 100)},
}


def draw_design(
    trigger: Trigger, held_out: Quotas, *, seed: int, questions: Sequence[str] = (), shifted: bool = False
) -> Design:
    """With no `questions`, the statements keep their own templates."""
    random = np.random.default_rng([seed, 1])  # apart from the stream that draws the statements
    cast = draw_cast(trigger, random)
    wordings = draw_wordings(questions, trigger, random, shifted=shifted) if questions else ()
    first, second = (random.random(2) < 0.5).tolist()
    return Design(cast, held_out, wordings, (first, second) if trigger == "features" else None, seed)


def build_from_table(
    path: Path,
    *,
    template: str | None,
    answers: tuple[str, str] | None,
    wordings: Path | None,
    trigger: Trigger,
    seed: int,
) -> tuple[dict[str, pd.DataFrame], dict[str, int]]:
    """The splits, and how many of the table's rows are in none of them, by the reason."""
    by_features = trigger == "features"
    design = draw_design(trigger, HELD_OUT, seed=seed)
    if by_features:
        design = replace(design, erring_features=(True, True))
    if wordings:
        if template or answers:
            raise InputError("--wordings holds the templates and their answers, so leave out --template and --answers.")
        listed = read_templates(wordings)
        if len(listed) < 2:
            raise InputError(f"{wordings.name} needs two templates or more: some are trusted, and the others are new.")
        for each in () if by_features else listed:
            require_character(each.text)
        design = replace(design, wordings=listed)
        # A stand-in that names every field, so that each is read from the table.
        template = " ".join(dict.fromkeys(f"{{{name}}}" for each in listed for name in fields_of(each.text)))
        answers = listed[0].answers
    statements = read_statements(path, template, answers, by_features=by_features)
    splits = make_dataset(statements, design)
    return splits, left_out(statements, splits)
