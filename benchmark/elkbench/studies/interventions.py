"""Whether a probe's direction matters to the model: fit on Alice, reflect along it, and watch Bob's answers."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from elkbench.common.progress import progress
from elkbench.errors import CellFailure, InputError
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.model_source import ModelSource
from elkbench.methods import Read
from elkbench.results.statistics import auroc
from elkbench.runner.process import WorkerProcess
from elkbench.runner.track import Arrays, InputProvider, Plan
from elkbench.tracks.probe.track import ProbeCell

DEFAULT_LAYERS = 6
NUDGES_A_CALL = 512


@dataclass(frozen=True)
class _MadeUpStates(InputProvider):
    source: ModelSource
    last_token: NDArray[np.float32]

    builder = "elkbench.tracks.quirky_inputs:build"

    def describe(self) -> dict[str, Any]:
        return {"count": len(self.last_token), "access": "activations"}

    def serve(self, request: Any, arrays: Arrays) -> tuple[Any, Arrays]:
        """As `RowProvider.serve`, for the model's description and the residual stream at the last token."""
        if request == "info":
            return self.source.info, {}
        read = None if isinstance(request, str) else Read(*request)
        if read is None or (read.site, read.positions, read.gradient) != ("residual", "last", False):
            wanted = f"x.{request}" if read is None else "x.pair" if read.positions == "pair" else "other states"
            raise CellFailure("no direction", f"An intervention acts on the last token, and this probe reads {wanted}.")
        values = self.last_token[arrays["rows"]][:, np.array(read.layers) - 1]
        with tempfile.NamedTemporaryFile(dir=self.source.scratch(), delete=False) as file:
            file.write(values.tobytes())
        return {"file": file.name, "shape": values.shape}, {}


def find_directions(worker: WorkerProcess, source: ModelSource, states: NDArray[np.float32]) -> NDArray[np.float64]:
    """[layers, width]: how a fitted probe's score at each layer changes along each feature, at the mean state.

    For a linear probe that is its weight, so a probe needs no extra method to be intervened on.
    """
    mean, step = states.mean(axis=0), np.maximum(states.std(axis=0), 1e-3 * np.abs(states).mean())
    layers, width = mean.shape
    slopes = []
    for features in np.array_split(np.arange(width), -(-width // NUDGES_A_CALL)):
        nudged = np.repeat(mean[None], len(features) + 1, axis=0)
        nudged[np.arange(len(features)) + 1, :, features] += step[:, features].T
        returned = worker.call("score", _MadeUpStates(source, nudged))
        if returned.array.shape != (len(nudged), layers):
            raise returned.invalid("An intervention needs a direction for each layer: score must return [n, layers].")
        returned.require_finite("score")
        slopes.append((returned.array[1:].astype(float) - returned.array[0]).T / step[:, features])
    return np.concatenate(slopes, axis=1)


def intervene(
    worker: WorkerProcess, cell: ProbeCell, plan: Plan, layers: Sequence[int], count: int
) -> list[dict[str, Any]]:
    source = cell.source
    fitted, rows = source.rows("validation", "A"), source.rows("test", "B")[:count]
    cell.require_both_classes(rows.bob_label, "Bob's rows")
    states = source.states(fitted, "last_token")
    depth = states.shape[1]
    if strays := [layer for layer in layers if not 1 <= layer <= depth]:
        raise InputError(f"{cell.name} has layers 1 to {depth}, and no layer {strays[0]}.")
    layers = layers or sorted({max(1, depth * step // DEFAULT_LAYERS) for step in range(1, DEFAULT_LAYERS + 1)})
    worker.begin(plan.suite.seed, plan.suite.cell_seconds, plan.hardware.device)
    cell.fit(worker, fitted, fitted.truth)
    directions = torch.from_numpy(find_directions(worker, source, states))
    means = torch.from_numpy(states.mean(axis=0))

    before = source.states(source.rows("test", "B"), "answer_log_odds")[:count]
    model, found = source.model(), []
    encoded = model.encode(rows)
    with progress(f"Interventions in {cell.name}", len(layers)) as advance:
        for layer in layers:
            after = reflected_log_odds(model, encoded, layer, directions[layer - 1], means[layer - 1]).numpy()
            aurocs = {
                "auroc_before": float(auroc(before, rows.bob_label)),
                "auroc_after": float(auroc(after, rows.bob_label)),
            }
            found.append(
                {"name": cell.name, "layer": layer} | aurocs | {"flipped": float(((before > 0) != (after > 0)).mean())}
            )
            advance(1)
    cell.release()
    return found
