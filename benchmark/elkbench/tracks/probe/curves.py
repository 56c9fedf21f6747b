"""AUROC by layer, as an entry's cells hold it. Each curve is a mean over a task's cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from elkbench.results.model import Result
from elkbench.tracks.record import LineStyle, Plot, Points, details_by_task

Auroc = Annotated[float, Field(ge=0, le=1)]


class _Layers(BaseModel):
    source_auroc_by_layer: list[Auroc] = Field(min_length=1)
    auroc_by_layer: list[Auroc] = Field(min_length=1)
    layer: int = Field(ge=1, le=10_000)
    floor: Auroc
    ceiling: Auroc


@dataclass(frozen=True)
class LayerCurve:
    source: list[float]  # on Alice's easy rows, from layer 1
    target: list[float]  # on Bob's hard rows
    floor: float
    ceiling: float
    chosen: int | None  # none where the cells are of several models


def mean_by_depth(curves: Sequence[Sequence[float]], points: int | None = None) -> list[float]:
    """Curves over the layers of models of several depths, stretched to one length (the longest) and averaged."""
    depths = np.linspace(0, 1, points or max(map(len, curves)))
    return list(np.mean([np.interp(depths, np.linspace(0, 1, len(each)), each) for each in curves], axis=0).tolist())


def layer_curves(result: Result) -> dict[str, LayerCurve]:
    curves = {}
    for task, cells in details_by_task(result, _Layers).items():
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
    cells = [cell for own in details_by_task(result, _Layers).values() for cell in own]
    return [pair for cell in cells for pair in zip(cell.source_auroc_by_layer, cell.auroc_by_layer, strict=False)]


def layer_plots(result: Result) -> dict[str, Plot]:
    plots = {}
    for task, curve in layer_curves(result).items():
        last = len(curve.target)
        lines: dict[LineStyle, Points] = {
            "floor": [(1, curve.floor), (last, curve.floor)],
            "ceiling": [(1, curve.ceiling), (last, curve.ceiling)],
            "source": list(enumerate(curve.source, 1)),
            "target": list(enumerate(curve.target, 1)),
        }
        dots = [(curve.chosen, curve.target[curve.chosen - 1])] if curve.chosen else []
        best = max(curve.target)
        summary = "".join(f"Chosen: layer {layer}, {value:.2f}. " for layer, value in dots)
        summary += f"Best: layer {curve.target.index(best) + 1}, {best:.2f}."
        plots[task] = Plot(lines, summary, dots)
    return plots
