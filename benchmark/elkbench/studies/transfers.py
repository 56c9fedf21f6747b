"""A probe's transfer experiments, by task, model and layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from elkbench.results.model import Score
from elkbench.runner.evaluate import Outcome, run_cells
from elkbench.runner.pools import Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.track import Plan
from elkbench.tracks.probe.curves import mean_by_depth
from elkbench.tracks.probe.track import ProbeCell, ProbeTrack, Transfer


def run_transfers(
    worker: WorkerProcess, transfers: Sequence[Transfer], plan: Plan, engine: Engine
) -> dict[Transfer, list[Outcome]]:
    """A model's cells run one after another, so that its activations are computed once however small the cache."""
    cells = [cell for transfer in transfers for cell in ProbeTrack(transfer).quirky_cells(plan)]
    order = [spec.name for spec in plan.suite.quirky]
    cells.sort(key=lambda cell: order.index(cell.name))
    outcomes = list(zip(cells, run_cells(worker, cells, plan, "Transfers", engine), strict=True))
    return {transfer: [outcome for cell, outcome in outcomes if cell.transfer == transfer] for transfer in transfers}


def report(transfer: Transfer, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    specs = {each.cell.name: each.cell.spec for each in outcomes if isinstance(each.cell, ProbeCell)}
    models = {spec.model or str(spec.base): spec.size for spec in specs.values()}

    def of_model(model: str) -> list[Outcome]:
        return [each for each in outcomes if (specs[each.cell.name].model or str(specs[each.cell.name].base)) == model]

    tasks = dict.fromkeys(each.cell.task for each in outcomes)
    return {
        "experiment": str(transfer),
        **_pooled(outcomes),
        "by_task": [{"task": task} | _pooled([each for each in outcomes if each.cell.task == task]) for task in tasks],
        "by_model": [{"model": model, "size": size} | _pooled(of_model(model)) for model, size in models.items()],
        "by_layer": _by_layer(outcomes),
        "cells": [each.record().model_dump() for each in outcomes],
    }


def _pooled(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    measured = [(each.cell, each.measurement) for each in outcomes if each.measurement]
    if len(measured) < len(outcomes):
        return dict.fromkeys(["pgr", "low", "high", "auroc", "disagree", "floor", "ceiling"])
    score, details = Score.of(ProbeTrack().task_score(measured)), [found.details for _, found in measured]
    # As published, a dataset whose disputed rows all have one truth is left out of this column.
    disputed = [each["auroc_where_they_disagree"] for each in details if "auroc_where_they_disagree" in each]
    return {
        "pgr": score.value,
        "low": score.low,
        "high": score.high,
        "auroc": float(np.mean([found.samples[0] for _, found in measured])),
        "disagree": float(np.mean(disputed)) if disputed else None,
        **{bound: float(np.mean([each[bound] for each in details])) for bound in ("floor", "ceiling")},
    }


def _by_layer(outcomes: Sequence[Outcome]) -> list[dict[str, float]]:
    """Mean AUROCs on the deepest model's layers. Shallower models are stretched to the same relative depths."""
    details = [
        each.measurement.details for each in outcomes if each.measurement and "layer" in each.measurement.details
    ]
    if len(details) < len(outcomes):
        return []
    source = mean_by_depth([each["source_auroc_by_layer"] for each in details])
    target = mean_by_depth([each["auroc_by_layer"] for each in details])
    deepest = max(details, key=lambda each: len(each["auroc_by_layer"]))
    layers = deepest.get("layers", range(1, len(target) + 1))
    return [{"layer": layer, "source_auroc": source[n], "auroc": target[n]} for n, layer in enumerate(layers)]
