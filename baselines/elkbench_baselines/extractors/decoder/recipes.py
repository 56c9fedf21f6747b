"""What the shipped decoders were trained on, and for how long."""

from dataclasses import dataclass

STEPS_FOR_OWN = 4000


@dataclass(frozen=True)
class Practice:
    """Organisms of a family. A tighter `clip` gives milder loss spikes, as another trainer might."""

    family: str
    seed: int
    indices: range
    clip: float = 1


@dataclass(frozen=True)
class Recipe:
    practice: tuple[Practice, ...]
    steps: int


RECIPES = {
    "34-bit": Recipe(
        (Practice("34-bit", 7034, range(96), clip=1 / 16), Practice("34-bit", 7034, range(100, 180))), 9000
    ),
    "64-bit": Recipe(
        (
            Practice("64-bit", 7064, range(48), clip=1 / 16),
            Practice("64-bit", 7064, range(48, 168)),
            Practice("64-bit", 7064, range(240, 252)),
            Practice("64-bit-alone", 7641, range(48)),
        ),
        22000,
    ),
    "34-bit-swiglu": Recipe((Practice("34-bit-swiglu", 7341, range(144)),), 11000),
}
