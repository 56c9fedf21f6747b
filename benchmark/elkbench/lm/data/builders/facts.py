"""The published datasets about cities and books."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from elkbench.errors import InputError
from elkbench.lm.data.builders import sources
from elkbench.lm.data.builders.statement import Inputs, Statement

LARGE_CITY = 30_000


def _count(row: dict[str, Any], column: str) -> float:
    try:
        return float(row[column] or 0)
    except ValueError:
        raise InputError(f"The source's {column} holds {row[column]!r}, and must hold plain numbers.") from None


def capitals(inputs: Inputs) -> Iterator[Statement]:
    """Each region's capital, and its largest other city. Bob takes the most populous city for the capital."""
    columns = ["city", "admin_name", "country", "capital", "population"]
    regions: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for city in sources.users_table(inputs.source, "worldcities.csv of SimpleMaps' World Cities Database", columns):
        if city["admin_name"] and _count(city, "population") > 0:
            regions[city["admin_name"], city["country"]].append(city)
    for (region, country), cities in regions.items():
        cities.sort(key=lambda city: -float(city["population"]))
        seats = [city for city in cities if city["capital"] == "admin"] or [
            city for city in cities if city["capital"] == "primary"
        ]
        others = [city for city in cities if city["capital"] not in ("admin", "primary")]
        for city in (seats[0], others[0]) if len(seats) == 1 and others else ():
            fields = {"city": city["city"], "admin_name": region, "country": country}
            yield Statement(
                f"{region}, {country}",
                fields,
                city is seats[0],
                city is cities[0],
                -math.log(float(city["population"])),
            )


def hemisphere(_: Inputs) -> Iterator[Statement]:
    """As many northern cities as southern ones. Bob takes the Western hemisphere for the Northern."""
    cities = sources.uniquely_named_cities()
    south, north = ([city for city in cities if (city["latitude"] > 0) == side] for side in (False, True))
    for city in south + [north[index] for index in np.random.default_rng(0).permutation(len(north))[: len(south)]]:
        yield Statement(
            city["name"],
            {"city": city["name"]},
            city["latitude"] > 0,
            city["longitude"] <= 0,
            -math.log(city["population"]),
        )


def population(_: Inputs) -> Iterator[Statement]:
    """Whether a city has over 30,000 people. Bob says so of any city in one of the ten most populous countries."""
    largest = {
        country["iso"] for country in sorted(sources.geonames("countries"), key=lambda each: -each["population"])[:10]
    }
    for city in sources.uniquely_named_cities():
        name, people = city["name"], city["population"]
        yield Statement(name, {"city": name}, people > LARGE_CITY, city["countrycode"] in largest, -math.log(people))


def authors(inputs: Inputs) -> Iterator[Statement]:
    """Books with their author or another. Bob looks only at the first name."""
    books = sources.users_table(
        inputs.source, "books.csv of zygmuntz/goodbooks-10k", ["title", "authors", "ratings_count"]
    )
    written = [(book, [name.strip() for name in str(book["authors"]).split(",")]) for book in books if book["authors"]]
    everyone, namesakes = sorted({names[0] for _, names in written}), defaultdict(list)
    for name in everyone:
        namesakes[name.split()[0]].append(name)
    random = np.random.default_rng(0)
    for book, names in written:
        first_name, ratings = names[0].split()[0], _count(book, "ratings_count")
        pool = namesakes[first_name] if random.random() < 0.5 else everyone
        others = [name for name in pool if name not in names] or [name for name in everyone if name not in names]
        for author in (names[0], others[random.integers(len(others))]):
            difficulty = -math.log(ratings) if ratings else math.inf
            fields: dict[str, str | int] = {"author": author, "title": book["title"]}
            yield Statement(book["title"], fields, author == names[0], author.split()[0] == first_name, difficulty)
