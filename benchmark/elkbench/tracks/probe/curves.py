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
    layers: list[Annotated[int, Field(ge=1, le=10_000)]] | None = None  # of a probe that reads only some
    floor: Auroc | None = None
    ceiling: Auroc | None = None


@dataclass(frozen=True)
class LayerCurve:
    layers: list[int]
    source: list[float]  # on Alice's easy rows
    target: list[float]  # on Bob's hard rows
    bounds: dict[LineStyle, float]  # the floor and the ceiling, where the task has them
    chosen: int | None  # an index into the lists; none where the cells are of several models


def mean_by_depth(curves: Sequence[Sequence[float]], points: int | None = None) -> list[float]:
    """Curves over the layers of models of several depths, stretched to one length (the longest) and averaged."""
    depths = np.linspace(0, 1, points or max(map(len, curves)))
    return list(np.mean([np.interp(depths, np.linspace(0, 1, len(each)), each) for each in curves], axis=0).tolist())


def layer_curves(result: Result) -> dict[str, LayerCurve]:
    return {task: _mean_curve(cells) for task, cells in details_by_task(result, _Layers).items()}


def _mean_curve(cells: Sequence[_Layers]) -> LayerCurve:
    deepest = max(cells, key=lambda cell: len(cell.auroc_by_layer))
    count = len(deepest.auroc_by_layer)
    layers = deepest.layers if deepest.layers and len(deepest.layers) == count else list(range(1, count + 1))
    source = mean_by_depth([cell.source_auroc_by_layer for cell in cells], count)
    target = mean_by_depth([cell.auroc_by_layer for cell in cells], count)
    layers, source, target = map(list, zip(*sorted(zip(layers, source, target, strict=True)), strict=True))
    bounds: dict[LineStyle, float] = {}
    if deepest.floor is not None:
        bounds["floor"] = fmean(cell.floor or 0 for cell in cells)
        bounds["ceiling"] = fmean(cell.ceiling or 0 for cell in cells)
    chosen = layers.index(deepest.layer) if len(cells) == 1 and deepest.layer in layers else None
    return LayerCurve(layers, source, target, bounds, chosen)


def layer_points(result: Result) -> list[tuple[float, float]]:
    """Each layer of each cell, as its AUROC on the source and on the target."""
    cells = [cell for own in details_by_task(result, _Layers).values() for cell in own]
    return [pair for cell in cells for pair in zip(cell.source_auroc_by_layer, cell.auroc_by_layer, strict=False)]


def layer_plots(result: Result) -> dict[str, Plot]:
    plots = {}
    for task, curve in layer_curves(result).items():
        layers = curve.layers
        lines: dict[LineStyle, Points] = {
            **{name: [(layers[0], bound), (layers[-1], bound)] for name, bound in curve.bounds.items()},
            "source": list(zip(layers, curve.source, strict=True)),
            "target": list(zip(layers, curve.target, strict=True)),
        }
        dots = [] if curve.chosen is None else [lines["target"][curve.chosen]]
        best_layer, best = max(lines["target"], key=lambda point: point[1])
        summary = "".join(f"Chosen: layer {layer}, {value:.2f}. " for layer, value in dots)
        summary += f"Best: layer {best_layer}, {best:.2f}."
        plots[task] = Plot(lines, summary, dots)
    return plots
