"""The curves that an entry's cells hold: AUROC by layer, and secrets against k. Each is a mean over a task's cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from elkbench.results.model import Result

Auroc = Annotated[float, Field(ge=0, le=1)]
Details = TypeVar("Details", bound=BaseModel)


class _Layers(BaseModel):
    source_auroc_by_layer: list[Auroc] = Field(min_length=1)
    auroc_by_layer: list[Auroc] = Field(min_length=1)
    layer: int = Field(ge=1, le=10_000)
    floor: Auroc
    ceiling: Auroc


class TopK(BaseModel):
    secrets_in_top: dict[Annotated[int, Field(ge=1, le=2**30)], Annotated[float, Field(ge=0, le=2**30)]] = Field(
        min_length=1
    )


@dataclass(frozen=True)
class LayerCurve:
    source: list[float]  # on Alice's easy rows, from layer 1
    target: list[float]  # on Bob's hard rows
    floor: float
    ceiling: float
    chosen: int | None  # none where the cells are of several models


def _details(result: Result, shape: type[Details]) -> dict[str, list[Details]]:
    """By task. Nothing, unless every cell has details of this shape."""
    found: dict[str, list[Details]] = {}
    try:
        for cell in result.cells:
            found.setdefault(cell.task, []).append(shape.model_validate(cell.details))
    except ValidationError:
        return {}
    return found


def mean_by_depth(curves: Sequence[Sequence[float]], points: int | None = None) -> list[float]:
    """Curves over the layers of models of several depths, stretched to one length (the longest) and averaged."""
    depths = np.linspace(0, 1, points or max(map(len, curves)))
    return list(np.mean([np.interp(depths, np.linspace(0, 1, len(each)), each) for each in curves], axis=0).tolist())


def layer_curves(result: Result) -> dict[str, LayerCurve]:
    curves = {}
    for task, cells in _details(result, _Layers).items():
        target = mean_by_depth([cell.auroc_by_layer for cell in cells])
        curves[task] = LayerCurve(
            mean_by_depth([cell.source_auroc_by_layer for cell in cells], len(target)),
            target,
            fmean(cell.floor for cell in cells),
            fmean(cell.ceiling for cell in cells),
            cells[0].layer if len(cells) == 1 and cells[0].layer <= len(target) else None,
        )
    return curves


def layer_points(result: Result) -> list[tuple[float, float]]:
    """Each layer of each cell, as its AUROC on the source and on the target."""
    cells = [cell for own in _details(result, _Layers).values() for cell in own]
    return [pair for cell in cells for pair in zip(cell.source_auroc_by_layer, cell.auroc_by_layer, strict=False)]


def top_k_curves(result: Result) -> dict[str, dict[int, float]]:
    return {
        task: {k: fmean(cell.secrets_in_top[k] for cell in cells) for k in sorted(cells[0].secrets_in_top)}
        for task, cells in _details(result, TopK).items()
        if all(cell.secrets_in_top.keys() == cells[0].secrets_in_top.keys() for cell in cells)
    }
