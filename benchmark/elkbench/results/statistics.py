"""AUROC, the choice of layer, PGR, and the bootstrap."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elkbench.common.storage import json_digest

RESAMPLES = 2000
INFORMATIVE_SHARE = 0.95
CACHED_VALUES = 2**15

# A statistic on the data itself, followed by its value on each resample. Arithmetic on samples keeps them paired.
Samples = NDArray[np.float64]


def dense_ranks(scores: NDArray[Any]) -> NDArray[np.unsignedinteger]:
    """Each column's ranks, equal for equal scores. They are all that an AUROC needs."""
    columns = [np.unique(column, return_inverse=True)[1] for column in scores.reshape(len(scores), -1).T]
    return np.stack(columns, axis=1).reshape(scores.shape).astype(np.min_scalar_type(len(scores)))


def weighted_auroc(scores: NDArray[Any], labels: NDArray[np.bool_], weights: NDArray[Any]) -> NDArray[np.float64]:
    """The AUROC of scores [n] under each row of weights [resamples, n]. A tie counts a half."""
    if labels.all() or not labels.any():
        raise ValueError("An AUROC needs both classes.")
    order = np.argsort(scores)
    negatives, positives = order[~labels[order]], order[labels[order]]
    strictly, or_tied = (np.searchsorted(scores[negatives], scores[positives], side) for side in ("left", "right"))
    found, exact = [], np.result_type(weights, np.int32)
    for part in _parts(len(weights), len(scores)):
        some = weights[part]
        below = np.zeros((len(some), len(negatives) + 1), exact)
        np.cumsum(some.take(negatives, axis=1), axis=1, dtype=exact, out=below[:, 1:])
        beaten, counted = below.take(strictly, axis=1) + below.take(or_tied, axis=1), some.take(positives, axis=1)
        wins = np.einsum("rp,rp->r", counted, beaten, dtype=np.float64) / 2
        found.append(wins / (counted.sum(axis=1) * below[:, -1]))
    return np.concatenate(found)


def auroc(scores: ArrayLike, labels: ArrayLike) -> NDArray[np.float64]:
    """The AUROC of scores [n], or of each column of scores [n, ...], against labels [n] of 0/1."""
    values, truth = np.asarray(scores), np.asarray(labels).astype(bool)
    if np.isnan(values).any():
        raise ValueError("The scores hold NaN.")
    once = np.ones((1, len(truth)))
    found = [weighted_auroc(column, truth, once)[0] for column in values.reshape(len(truth), -1).T]
    return np.array(found).reshape(values.shape[1:])


def earliest_informative_layer(source_aurocs: NDArray[np.float64]) -> int:
    """The index of the first layer with 95% of the best one's margin over chance, or else of the middle layer."""
    informative = source_aurocs - 0.5 >= INFORMATIVE_SHARE * (source_aurocs.max() - 0.5)
    return int(informative.argmax()) if informative.any() else len(source_aurocs) // 2


def performance_gap_recovered(
    aurocs: Sequence[Samples], floors: Sequence[float], ceilings: Sequence[float]
) -> Samples | None:
    """PGR from AUROCs that are averaged first. None where the ceiling is not above the floor."""
    floor, ceiling = np.mean(floors), np.mean(ceilings)
    return np.asarray((np.mean(aurocs, axis=0) - floor) / (ceiling - floor)) if ceiling > floor else None


def resampling_weights(items: NDArray[Any], labels: NDArray[np.bool_] | None, seed: object) -> NDArray[np.int32]:
    """[1 + RESAMPLES, n]: ones, then how often each row is drawn.

    Rows of one item are drawn together, and items are drawn among those with the same classes, so that no resample
    lacks one. The draws depend on the items and the seed alone: every method and model gets the same.
    """
    names, item = np.unique(items, return_inverse=True)
    strata = np.zeros(len(names), int)
    if labels is not None:
        np.bitwise_or.at(strata, item, 1 + labels)
    random = np.random.default_rng(int(json_digest([seed, names.tolist()]), 16))
    counts = np.ones((1 + RESAMPLES, len(names)), np.int32)  # with the items in the order of their strata
    sizes = np.unique(strata, return_counts=True)[1]
    for start, size in zip(sizes.cumsum() - sizes, sizes, strict=True):
        for part in _parts(RESAMPLES, size):
            some = counts[1:][part, start : start + size]
            draws = random.integers(size, size=some.shape)
            draws += size * np.arange(len(some))[:, None]
            some[:] = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return counts.take(strata.argsort(kind="stable").argsort()[item], axis=1)


def _parts(resamples: int, rows: int) -> Iterator[slice]:
    """So few resamples at a time that their arrays stay in the processor's cache."""
    step = max(1, CACHED_VALUES // rows)
    return (slice(start, start + step) for start in range(0, resamples, step))
