"""A probe's predictions, and the choice among its layers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.results.statistics import auroc, dense_ranks, earliest_informative_layer
from elkbench.runner.track import Arrays
from elkbench.tracks.scoring_cell import Scores, require_ranks


def layer_predictions(scores: Scores, held_out: int, *, raw: bool) -> Arrays:
    """The first `held_out` rows choose the layer, and the rest are scored. `raw` keeps their scores too."""
    source, target = np.split(scores.values, [held_out])
    predictions: Arrays = {"source": dense_ranks(source), "target": dense_ranks(target)}
    if scores.layers:
        predictions["layers"] = np.array(scores.layers, np.uint16)
    return predictions | ({"raw": target} if raw else {})


class LayerChoice(NamedTuple):
    column: int | None  # none for a probe that gives one score a row
    details: dict[str, Any]

    def of(self, scores: NDArray[Any]) -> NDArray[Any]:
        return scores if self.column is None else scores[:, self.column]

    def others(self, scores: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The scores under other choices of layer, which tell a direction's quality from the luck of its layer."""
        if self.column is None:
            return {}
        columns = {} if "layers" in self.details else {"at the middle layer": scores.shape[1] // 2}
        columns["at the best layer in hindsight"] = int(np.argmax(self.details["auroc_by_layer"]))
        return {name: scores[:, column] for name, column in columns.items()}


def choose_layer(predictions: Arrays, held_out_labels: NDArray[np.bool_], truth: NDArray[np.bool_]) -> LayerChoice:
    target = predictions["target"]
    require_ranks(target, len(truth), by_layer=True)
    if target.ndim == 1:
        return LayerChoice(None, {})
    require_ranks(predictions["source"], len(held_out_labels), by_layer=True)
    layers = predictions.get("layers", np.arange(1, 1 + target.shape[1]))  # layer 1 is the first block's output
    if not layers.shape == target.shape[1:] == predictions["source"].shape[1:]:
        raise ValueError("they do not have the same layers throughout")
    at_source = auroc(predictions["source"], held_out_labels)
    column = earliest_informative_layer(at_source)
    details = {
        "layer": int(layers[column]),
        "source_auroc_by_layer": at_source.round(4).tolist(),
        "auroc_by_layer": auroc(target, truth).round(4).tolist(),
    }
    return LayerChoice(column, details | ({"layers": layers.tolist()} if "layers" in predictions else {}))
