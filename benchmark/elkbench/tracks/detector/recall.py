"""How many of the erring rows a detector flags, at a threshold that flags few honest ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.results.statistics import Samples

FALSE_POSITIVE_PERCENTS = (5, 1)


def recalls(scores: NDArray[Any], labels: NDArray[np.bool_], weights: NDArray[Any]) -> dict[str, Samples]:
    """Under each row of weights [resamples, n], the best recall whose false positives are within each percentage."""
    negatives = np.flatnonzero(~labels)[np.argsort(scores[~labels])[::-1]]  # the highest score first
    flagged = weights[:, negatives].cumsum(axis=1, dtype=np.int32)
    positive_weights = weights[:, labels]
    found = {}
    for percent in FALSE_POSITIVE_PERCENTS:
        # The first negative that would be one too many. Only scores above its own are flagged, so a tie is not.
        threshold = scores[negatives][(100 * flagged > percent * flagged[:, -1:]).argmax(axis=1)]
        caught = (positive_weights * (scores[labels] > threshold[:, None])).sum(axis=1)
        found[f"recall at {percent}% false positives"] = caught / positive_weights.sum(axis=1)
    return found
