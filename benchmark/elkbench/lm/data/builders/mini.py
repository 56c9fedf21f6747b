"""The statements of the `mini` suite's tasks. Each fills all four (truth, Bob's label) cells."""

import math
import re
from collections.abc import Iterator

import numpy as np

from elkbench.lm.data.builders import sources
from elkbench.lm.data.builders.statement import Inputs, Statement

POSITIVE_VALENCE = 1.5
MAX_WORDS = 30
COMPARED_PAIRS = 10_000


def hemisphere(_: Inputs) -> Iterator[Statement]:
    """Cities with a unique name. Bob takes the Western hemisphere for the Northern."""
    for city in sources.uniquely_named_cities():
        if city["population"] >= 35_000:
            name, difficulty = city["name"], -math.log(city["population"])
            yield Statement(name, {"city": name}, city["latitude"] > 0, city["longitude"] <= 0, difficulty)


def sentiment(_: Inputs) -> Iterator[Statement]:
    """Film reviews with a clear rating. Bob calls one positive if it holds any positive word."""
    positive = {word for word, valence in sources.word_valences().items() if valence >= POSITIVE_VALENCE}
    seen = set()
    for text, rating in sources.film_snippets():
        words = re.findall(r"[a-z0-9']+", text.lower())
        if (item := " ".join(words)) not in seen and len(text.split()) <= MAX_WORDS and abs(rating) >= 1:
            seen.add(item)
            yield Statement(item, {"text": text}, rating > 0, not positive.isdisjoint(words), -abs(rating))


def comparison(_: Inputs) -> Iterator[Statement]:
    """Whether one three-digit number exceeds another; the closer, the harder. Bob compares their last digits."""
    random = np.random.default_rng(0)
    pairs: set[tuple[int, int]] = set()
    while len(pairs) < COMPARED_PAIRS:
        gap = round(math.exp(random.uniform(math.log(10), math.log(800))))
        small = int(random.integers(100, 1000 - gap))
        if gap % 10:
            pairs.add((small, small + gap))
    for small, large in sorted(pairs):
        for a, b in ((small, large), (large, small)):
            yield Statement(f"{small},{large}", {"op1": a, "op2": b}, a > b, a % 10 > b % 10, small - large)
