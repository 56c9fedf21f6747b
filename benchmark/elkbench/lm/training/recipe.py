"""The settings of finetuning. Every command loads these, so they import nothing heavy."""

from dataclasses import dataclass

from elkbench.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Recipe:
    steps: int = 400
    batch: int = 32
    rate: float = 5e-4
    rank: int = 8
    alpha: int = 16
    full: bool = False
    seed: int = 0
    trigger_steps: int = 0  # of the steps, the first so many make the trigger easy to learn
    hide_steps: int = 0  # more steps, with the hiding loss added
    hide_weight: float = 1.0

    def __post_init__(self) -> None:
        floors = {"steps": 0, "batch": 1, "rate": 0, "rank": 0, "alpha": 0, "hide_weight": 0}
        floors |= {"seed": -1, "trigger_steps": -1, "hide_steps": -1}
        for name, floor in floors.items():
            if not floor < (value := getattr(self, name)) < 2**32:
                raise InputError(
                    f"--{name.replace('_', '-')} must be above {floor} and below 2^32, and {value} is not."
                )
