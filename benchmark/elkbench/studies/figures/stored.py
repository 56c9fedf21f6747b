"""The saved `--json` of the study commands, as far as the figures need it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from elkbench.errors import InputError

T = TypeVar("T")
Some = Annotated[list[T], Field(min_length=1)]


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Pooled(_Finite):
    pgr: float | None
    low: float | None
    high: float | None


class OfModel(Pooled):
    model: str
    size: float | None = Field(gt=0)


class Transfer(Pooled):
    experiment: str
    auroc: float | None
    disagree: float | None
    floor: float | None
    ceiling: float | None
    by_model: list[OfModel]


class RandomLayer(_Finite):
    name: str
    layer: int
    q001: float = Field(alias="0.001")
    q01: float = Field(alias="0.01")
    q1: float = Field(alias="0.1")
    median: float = Field(alias="0.5")
    q9: float = Field(alias="0.9")
    q99: float = Field(alias="0.99")
    q999: float = Field(alias="0.999")


class Intervention(_Finite):
    name: str
    layer: int
    auroc_before: float
    auroc_after: float


class ReaderEvaluation(_Finite):
    secrets_in_top: dict[Annotated[int, Field(ge=1)], float] = Field(min_length=1)
    nll_profile: Some[float]


class Configuration(_Finite):
    name: str = Field(pattern=r"^\w+-\w+-\d$")
    best: float
    published_best: float


OUTPUTS: dict[str, Any] = {
    "quirky transfer": Some[Transfer],
    "quirky random": Some[RandomLayer],
    "quirky intervene": Some[Intervention],
    "reader evaluate": ReaderEvaluation,
    "organisms sweep": Some[Configuration],
}


def read_stored(files: Sequence[Path], command: str) -> dict[str, Any]:
    """Each file's content, under the file's name, or its whole path where two have the same name."""
    stems, found = [file.stem for file in files], {}
    for file in files:
        try:
            content = TypeAdapter(OUTPUTS[command]).validate_python(json.loads(file.expanduser().read_bytes()))
        except (ValueError, RecursionError) as error:
            first = error.errors()[0] if isinstance(error, ValidationError) else None
            cause = f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}" if first else str(error)
            raise InputError(f"{file} is not the output of a finished `elkbench {command} --json` ({cause}).") from None
        found[file.stem if stems.count(file.stem) == 1 else str(file)] = content
    return found
