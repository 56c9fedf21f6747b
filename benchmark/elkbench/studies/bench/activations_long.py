"""The same job as `activations`, on prompts of 100 to 300 tokens that share no prefix."""

from dataclasses import replace

import numpy as np
from transformers import AutoTokenizer

from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import Rows
from elkbench.studies.bench.activations import PYTHIA_160M, compare_extraction
from elkbench.studies.bench.comparison import Comparison
from elkbench.suites.assets import Asset

SIZES = (100, 300)
PLAIN_SAMPLE = 16
SHORTEST, LONGEST = 100, 300


def compare(size: int) -> Comparison:
    return compare_extraction(PYTHIA_160M, long_rows(PYTHIA_160M, size), PLAIN_SAMPLE)


def long_rows(base: Asset, count: int) -> Rows:
    """Film reviews run together, each after a first token of its own, and cut to a length drawn evenly."""
    tokenizer, random = AutoTokenizer.from_pretrained(base.resolve()), np.random.default_rng(0)
    rows = read_rows(Asset(package="mini/quirky/sentiment/dataset").resolve(), "train")
    texts = (str(tokenizer.decode([token])) for token in range(len(tokenizer)))
    words = (text for text in texts if text[:1] == " " and text[1:].isalpha() and text.isascii())
    prompts = []
    for length, word in zip(random.integers(SHORTEST, LONGEST + 1, count), words, strict=False):
        text = " ".join([word, *random.choice(rows.prompts, LONGEST // 8)])
        prompts.append(tokenizer.decode(tokenizer.encode(text)[:length]))
    return replace(rows[random.integers(len(rows), size=len(prompts))], prompts=np.array(prompts, dtype=object))
