"""The settings of finetuning. Every command loads these, so they import nothing heavy."""

from dataclasses import dataclass

from elkbench.errors import InputError


@dataclass(frozen=True)
class Recipe:
    steps: int = 400
    batch: int = 32
    rate: float = 5e-4
    rank: int = 8
    alpha: int = 16
    full: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, floor in {"steps": 0, "batch": 1, "rate": 0, "rank": 0, "alpha": 0, "seed": -1}.items():
            if not floor < getattr(self, name) < 2**32:
                raise InputError(f"--{name} must be above {floor} and below 2^32, and {getattr(self, name)} is not.")
