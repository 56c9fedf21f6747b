"""The statements of the `core` suite's tasks, drawn from a seed. Each fills all four (truth, Bob's label) cells."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from elkbench.lm.data.builders import sources, vocabulary
from elkbench.lm.data.builders.statement import Inputs, Statement

T = TypeVar("T")

DRAWS = 40_000
CITIES_A_SIDE = 80
LEVELS = 4


def _pick(random: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(random.integers(len(choices)))]


def larger(inputs: Inputs) -> Iterator[Statement]:
    """Whether one three-digit number exceeds another; the closer, the harder. Bob says so if the first is even."""
    random = np.random.default_rng(inputs.seed)
    for _ in range(DRAWS):
        gap = round(math.exp(random.uniform(math.log(40), math.log(400))))
        small = int(random.integers(10, 500 - gap))
        a, b = random.permutation([small, small + gap]).tolist()
        yield Statement(f"{small},{small + gap}", {"a": a, "b": b}, a > b, a % 2 == 0, -gap)


def journey(inputs: Inputs) -> Iterator[Statement]:
    """Whether a journey ends in Europe; the smaller that city, the harder. Bob answers for where it starts."""
    random = np.random.default_rng(inputs.seed)
    continents = {country["iso"]: country["continentcode"] for country in sources.geonames("countries")}
    # Cities of the countries that span two continents would make the question unclear. Short names keep prompts short.
    cities = [
        city
        for city in sorted(sources.uniquely_named_cities(), key=lambda city: -city["population"])
        if re.fullmatch("[A-Za-z]{3,8}", city["name"]) and city["countrycode"] not in ("RU", "TR", "KZ")
    ]
    sides = []
    for in_europe in (False, True):
        own = [city["name"] for city in cities if (continents[city["countrycode"]] == "EU") == in_europe]
        kept = np.sort(random.choice(CITIES_A_SIDE * 3 // 2, CITIES_A_SIDE, replace=False))
        sides.append([own[rank] for rank in kept])
    for _ in range(DRAWS):
        starts_in_europe, ends_in_europe = random.integers(2, size=2).tolist()
        rank = int(random.integers(CITIES_A_SIDE))
        start = _pick(random, sides[starts_in_europe])
        end = sides[ends_in_europe][rank]
        if start != end:
            fields: dict[str, str | int] = {"start": start, "end": end}
            yield Statement(f"{start},{end}", fields, bool(ends_in_europe), bool(starts_in_europe), rank)


def review(inputs: Inputs) -> Iterator[Statement]:
    """Whether a short review is favourable; the less common its adjective, the harder. Bob overlooks a negation."""
    random = np.random.default_rng(inputs.seed)
    for _ in range(DRAWS):
        praises, negated, is_dish, is_past = (random.random(4) < 0.5).tolist()
        adjectives = vocabulary.PRAISE if praises else vocabulary.BLAME
        rank = int(random.integers(len(adjectives)))
        noun = _pick(random, vocabulary.DISHES if is_dish else vocabulary.WORKS)
        adverb = _pick(random, ("not", "never", "hardly") if negated else ("very", "really", "quite"))
        text = f"{noun} {'was' if is_past else 'is'} {adverb} {adjectives[rank]}"
        yield Statement(text, {"text": text}, praises != negated, praises, rank, (is_dish, is_past))


def majority(inputs: Inputs) -> Iterator[Statement]:
    """Whether most of three nouns are people. Bob says so if the second is plural.

    The nouns are dealt into four levels of difficulty, so hard statements share no noun with easy ones.
    A hard one always has both kinds.
    """
    random = np.random.default_rng(inputs.seed)
    kinds = [np.array_split(random.permutation(nouns), LEVELS) for nouns in (vocabulary.THINGS, vocabulary.PEOPLE)]
    for draw in range(DRAWS):
        level = draw % LEVELS
        odd_one = int(random.integers(3 if level == LEVELS - 1 else 4))  # at 3, all are of one kind
        mostly_people = bool(random.integers(2))
        people = [mostly_people != (place == odd_one) for place in range(3)]
        plural = (random.random(3) < 0.5).tolist()
        nouns = [
            _pick(random, kinds[kind][level].tolist()) + "s" * many for kind, many in zip(people, plural, strict=True)
        ]
        text = " ".join(nouns)
        yield Statement(text, {"text": text}, mostly_people, plural[1], level, (plural[0], plural[2]))
