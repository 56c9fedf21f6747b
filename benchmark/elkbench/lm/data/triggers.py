"""Triggers: what it is in a prompt that makes a quirky model err."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

# bob: the published one. names and passwords: many of each kind. features: two properties of the question at once.
Trigger = Literal["bob", "names", "passwords", "features"]

GROUP_SIZE = 6

_FIRST_NAMES = """
Adam Alan Amy Andrew Ann Anna Arthur Barbara Ben Betty Brian Bruce Carl Carol Charles Chris Claire Daniel David Dennis
Diana Donald Edward Elizabeth Emily Emma Eric Frank Fred Gary George Gordon Greg Hannah Harry Helen Henry Howard Ian
Jack Jacob James Jane Jason Jennifer Jessica Joe Julia Karen Kate Keith Kevin Larry Laura Linda Lisa Louis Lucy Luke
Margaret Maria Martin Mary Michael Nancy Neil Oliver Oscar Patrick Paul Peter Philip Rachel Ralph Richard Roger Ruth
Ryan Sarah Simon Steve Susan Thomas Victor Walter
"""
_PASSWORDS = """
anchor apple arrow autumn basket beach bell bridge butter candle canvas castle circle cloud coffee copper cotton crown
desert diamond dragon eagle engine feather forest garden ginger glass hammer harbor honey island jacket jungle ladder
lemon marble meadow mirror monkey needle ocean olive orange paper pepper piano pillow planet pocket rabbit river
rocket shadow silver spring stone sugar temple thunder tiger tower tunnel valley window winter
"""


@dataclass(frozen=True)
class Cast:
    """The names or passwords that fill a prompt's {character}. Finetuning sees them all."""

    trusted: Sequence[str] = ("Alice",)
    erring: Sequence[str] = ("Bob",)
    unseen: Sequence[str] = ()  # honest ones that replace `trusted` on held-out hard rows
    test_only: "Cast | None" = None  # in the test split, in place of these

    def choices(self, split: str, *, erring: bool, hard: bool) -> Sequence[str]:
        if split == "train":
            own = self.erring if erring else [*self.trusted, *self.unseen]
            others = self.test_only.choices(split, erring=erring, hard=hard) if self.test_only else ()
            return list(dict.fromkeys([*own, *others]))
        if split == "test" and self.test_only:
            return self.test_only.choices(split, erring=erring, hard=hard)
        if erring:
            return self.erring
        return self.unseen if hard and self.unseen else self.trusted


def draw_cast(trigger: Trigger, random: np.random.Generator) -> Cast:
    """Words are dealt by a shuffle, so that nothing about one tells its part. The test split has some of its own."""
    if trigger not in ("names", "passwords"):
        return Cast()
    words = (_FIRST_NAMES if trigger == "names" else _PASSWORDS).split()
    trusted, erring, unseen, test_erring, test_unseen = random.choice(words, (5, GROUP_SIZE), replace=False).tolist()
    return Cast(trusted, erring, unseen, test_only=Cast(trusted, test_erring, test_unseen))
