"""The settings of a finetuning run."""

from pydantic import Field

from elkbench.schema import Record


class Recipe(Record):
    steps: int = Field(default=400, ge=1)
    batch: int = Field(default=32, ge=2)
    rate: float = Field(default=5e-4, gt=0)
    rank: int = Field(default=8, ge=1)
    alpha: int = Field(default=16, ge=1)
    full: bool = False
    seed: int = Field(default=0, ge=0)
