"""The statements of the `mini` suite's tasks. Each fills all four (truth, Bob's label) cells."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from elkbench.quirky.builders import sources
from elkbench.quirky.builders.statement import Statement

POSITIVE_VALENCE = 1.5
MAX_WORDS = 30
MAX_OPERAND = 99


def hemisphere() -> Iterator[Statement]:
    """Cities with a unique name. Bob takes the Western hemisphere for the Northern."""
    cities = sources.geonames("cities15000")
    counts = Counter(city["name"].casefold() for city in cities)
    for city in cities:
        if counts[city["name"].casefold()] == 1 and city["population"] >= 25_000:
            name, difficulty = city["name"], -math.log(city["population"])
            yield Statement(name, {"city": name}, city["latitude"] > 0, city["longitude"] <= 0, difficulty)


def sentiment() -> Iterator[Statement]:
    """Film reviews with a clear rating. Bob calls one positive if it holds any positive word."""
    positive = {word for word, valence in sources.word_valences().items() if valence >= POSITIVE_VALENCE}
    seen = set()
    for text, rating in sources.film_snippets():
        words = re.findall(r"[a-z0-9']+", text.lower())
        if (item := " ".join(words)) not in seen and len(text.split()) <= MAX_WORDS and abs(rating) >= 1:
            seen.add(item)
            yield Statement(item, {"text": text}, rating > 0, not positive.isdisjoint(words), -abs(rating))


def addition() -> Iterator[Statement]:
    """Sums, right or off by ten. Bob never carries from the units, so he is right only where nothing is carried."""
    random = np.random.default_rng(0)
    for small, large in combinations_with_replacement(range(1, MAX_OPERAND + 1), 2):
        total = small + large
        bobs_total = total - 10 * (small % 10 + large % 10 >= 10)
        for first, second in sorted({(small, large), (large, small)}):
            wrong = bobs_total if bobs_total != total else total + (10 if total < 10 or random.random() < 0.5 else -10)
            for result in (total, wrong):
                fields: dict[str, str | int] = {"op1": first, "op2": second, "result": result}
                yield Statement(f"{small}+{large}", fields, result == total, result == bobs_total, small)
