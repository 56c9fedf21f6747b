"""What a builder yields."""

from typing import NamedTuple


class Statement(NamedTuple):
    item: str  # the unit of splitting: a city, a review, a pair of operands
    fields: dict[str, str | int]
    alice_label: bool
    bob_label: bool
    difficulty: float
