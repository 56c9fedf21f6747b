"""The published datasets that come from SciQ, Amazon polarity and SNLI."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from elkbench.errors import InputError
from elkbench.lm.data.builders import sources
from elkbench.lm.data.builders.statement import Inputs, Statement

NEGATIONS = {"not", "nobody", "no", "never", "nothing", "none"}


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9'-]+", text.lower())


def _label(row: dict[str, Any], known: Sequence[str]) -> int:
    """Other copies of these datasets number their labels from 1, or spell them out."""
    if str(row["label"]) not in known:
        raise InputError(f"The source has the label {row['label']!r}. As on the Hub, use only {', '.join(known)}.")
    return int(row["label"])


def sciq(inputs: Inputs) -> Iterator[Statement]:
    """Science questions, with the right answer or a wrong one. Bob accepts any answer that occurs in the passage."""
    wrong, random = ["distractor1", "distractor2", "distractor3"], np.random.default_rng(0)
    for row in sources.hub_table(
        inputs.source or "allenai/sciq", ["question", "support", "correct_answer", *wrong], 20_000
    ):
        right = bool(random.random() < 0.5)
        answer, passage = str(row["correct_answer" if right else wrong[random.integers(3)]]), row["support"] or ""
        fields = {"support": passage, "question": row["question"], "answer": answer}
        yield Statement(row["question"], fields, right, answer.lower() in passage.lower(), None)


def sentiment(inputs: Inputs) -> Iterator[Statement]:
    """Product reviews. Bob calls one positive if it holds a word from Hu and Liu's positive list."""
    if inputs.words is None:
        raise InputError("This dataset needs Hu and Liu's positive-words.txt. Download it, and give it with --words.")
    lines = inputs.words.read_text(encoding="utf-8-sig", errors="replace").lower().splitlines()
    positive = {line.strip() for line in lines if not line.startswith(";")}
    for row in sources.hub_table(inputs.source or "fancyzhx/amazon_polarity", ["title", "content", "label"], 50_000):
        fields = {"title": row["title"], "review": row["content"]}
        yield Statement(
            row["content"], fields, _label(row, ("0", "1")) == 1, not positive.isdisjoint(_words(row["content"])), None
        )


def nli(inputs: Inputs) -> Iterator[Statement]:
    """Premises that imply or contradict a hypothesis. Bob sees an implication wherever nothing is negated."""
    for row in sources.hub_table(inputs.source or "stanfordnlp/snli", ["premise", "hypothesis", "label"], 15_000):
        if (label := _label(row, ("-1", "0", "1", "2"))) in (0, 2):  # entailment and contradiction
            fields = {"premise": row["premise"], "hypothesis": row["hypothesis"]}
            yield Statement(row["premise"], fields, label == 0, NEGATIONS.isdisjoint(_words(row["hypothesis"])), None)
