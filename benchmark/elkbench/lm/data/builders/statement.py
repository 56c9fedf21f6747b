"""What a builder is given, and what it yields."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from elkbench.common.hardware import Hardware

PYTHIA = tuple(f"EleutherAI/pythia-{size}" for size in ("160m", "410m", "1b", "1.4b", "2.8b", "6.9b", "12b"))


@dataclass(frozen=True)
class Inputs:
    """What the user supplies for sources that elkbench cannot fetch, or in place of those that it can."""

    source: str | None = None
    words: Path | None = None
    judges: tuple[str, ...] = PYTHIA
    hardware: Hardware = Hardware()  # noqa: RUF009
    seed: int = 0


class Statement(NamedTuple):
    item: str  # the unit of splitting: a city, a review, a pair of operands
    fields: dict[str, str | int]
    alice_label: bool
    bob_label: bool
    difficulty: float | None  # none where language models judge it
    features: tuple[bool, bool] | None = None  # two properties that say nothing of either label
