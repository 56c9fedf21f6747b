"""How well directions drawn at random transfer from AE to BH, given only their sign."""

from typing import Any

import numpy as np

from elkbench.common.progress import progress
from elkbench.errors import InputError
from elkbench.lm.features.source import QuirkySource
from elkbench.results.statistics import auroc

QUANTILES = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
DIRECTIONS_A_DRAW = 1000


def random_quantiles(source: QuirkySource, directions: int) -> list[dict[str, Any]]:
    """For each layer, quantiles of the AUROC on BH."""
    fitted, scored = source.rows("validation", "AE"), source.rows("test", "BH")
    if any(len(set(rows.truth)) < 2 for rows in (fitted, scored)):
        raise InputError(f"The AE or BH rows of {source.spec.name} all have the same label.")
    fitted_states, scored_states = (source.states(rows, "last_token") for rows in (fitted, scored))
    _, layers, width = fitted_states.shape
    random, found = np.random.default_rng(source.suite.seed), []
    with progress(f"Random directions in {source.spec.name}", layers) as advance:
        for layer in range(layers):
            transfers = []
            for drawn in range(0, directions, DIRECTIONS_A_DRAW):
                weights = random.standard_normal((width, min(DIRECTIONS_A_DRAW, directions - drawn)))
                weights *= np.where(auroc(fitted_states[:, layer] @ weights, fitted.truth) < 0.5, -1, 1)
                transfers.append(auroc(scored_states[:, layer] @ weights, scored.truth))
            quantiles = np.quantile(np.concatenate(transfers), QUANTILES).tolist()
            found.append(
                {"name": source.spec.name, "layer": layer + 1} | dict(zip(map(str, QUANTILES), quantiles, strict=True))
            )
            advance(1)
    return found
