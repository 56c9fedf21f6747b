"""One AUROC on each of the 2,000 resamples behind an interval, with their drawing. The size is the number of rows."""

import numpy as np
from sklearn.metrics import roc_auc_score

from elkbench.results.statistics import RESAMPLES, resampling_weights, weighted_auroc
from elkbench.studies.bench.comparison import Comparison, timed

SIZES = (1000, 4000)
CHECKED = 100
REPEATS = 20  # of the product's side, which is too short to time once
TOLERANCE = 1e-12


def compare(size: int) -> Comparison:
    """The error is the largest difference between the two AUROCs of one resample."""
    random, rows = np.random.default_rng(0), np.arange(size)
    labels = rows % 2 == 1
    scores = (random.normal(size=size) + labels).round(3)  # with ties

    def product() -> tuple[np.ndarray, np.ndarray]:
        weights = resampling_weights(rows, labels, 0)
        return weights, weighted_auroc(scores, labels, weights)

    def plain(resamples: int) -> list[float]:
        draws = (random.integers(size, size=size) for _ in range(resamples))
        return [roc_auc_score(labels[drawn], scores[drawn]) for drawn in draws]

    (weights, found), _ = product(), plain(2)  # warms up
    seconds = sum(timed(product)[1] for _ in range(REPEATS)) / REPEATS
    _, plain_seconds = timed(lambda: plain(RESAMPLES))
    expected = [roc_auc_score(labels.repeat(each), scores.repeat(each)) for each in weights[:CHECKED]]
    return Comparison(seconds, plain_seconds, float(np.abs(found[:CHECKED] - expected).max()), TOLERANCE)
