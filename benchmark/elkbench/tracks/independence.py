"""The check that a row's score does not depend on the other test rows.

Some rows are scored again with the others swapped for copies of one row. Each call is on a copy of the fitted method,
so nothing is kept from one to the next. Most methods pass at the first step, which is cheap.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.runner.track import Returned

Index = NDArray[np.intp]
Scores = NDArray[Any]  # [rows, columns]

FEW_ROWS, MANY_ROWS = 64, 256
# A score has moved if it changed by this share of all scores' spread, or passed this share of the rows. Neither grows
# with a constant that is added to the scores, and no outlier loosens the second.
SPREAD_SHARE, ROWS_SHARE = 2e-3, 0.01
SIGMAS = 5


def depends_on_other_rows(
    score: Callable[[Index], Returned], rows: Index, whole: Returned, random: np.random.Generator
) -> bool:
    """`whole` is what `score` returned for `rows`. The method must not be able to guess what `random` draws."""
    expected = _columns(whole)
    places = random.permutation(len(rows))

    few = places[:FEW_ROWS]
    found = _columns(score(np.concatenate([rows[few], np.full(len(few), rows[places[-1]])])))
    if not _moved(expected, few, found[: len(few)]):
        return False

    # Fewer rows also round differently, and get other random numbers. So keep the number of rows, and these in their
    # places; twice, so that every other row is swapped at least once.
    count = min(MANY_ROWS, max(1, len(rows) // 4))
    for kept, filler in ((places[:count], places[-1]), (places[count : 2 * count], places[0])):
        swapped = np.full(len(rows), rows[filler])
        swapped[kept] = rows[kept]
        found = _columns(score(swapped))[kept]
        if not _moved(expected, kept, found):
            continue
        # A random method's draws may follow the rows' lengths, or no seed. Its own noise shows in another order.
        if not whole.usage["drew"] and not _moved(expected, kept, _columns(score(rows))[kept]):
            return True
        reordered, swapped_again = (_columns(score(each[places]))[places.argsort()[kept]] for each in (rows, swapped))
        if not _moved(expected, kept, reordered) or _beyond_noise(expected[kept], found, reordered, swapped_again):
            return True
    return False


def _columns(returned: Returned) -> Scores:
    return returned.array.reshape(len(returned.array), -1)


def _moved(expected: Scores, places: Index, found: Scores) -> bool:
    """Whether some of the scores `found` are not the `expected` ones at their `places`, beyond rounding."""
    before = expected[places]
    if found.shape != before.shape:
        return True
    with np.errstate(over="ignore"):
        if (np.abs(found.astype(float) - before) > SPREAD_SHARE * expected.astype(float).std(axis=0)).any():
            return True
    for column, old, new in zip(np.sort(expected, axis=0).T, before.T, found.T, strict=True):
        upwards = column.searchsorted(new, "right") - column.searchsorted(old, "right")
        downwards = column.searchsorted(old, "left") - column.searchsorted(new, "left")
        if max(upwards.max(), downwards.max()) > 1 + ROWS_SHARE * len(expected):
            return True
    return False


def _beyond_noise(real: Scores, swapped: Scores, reordered: Scores, swapped_again: Scores) -> bool:
    """Sign tests: does swapping move a row the same way in both orders, or further than the order alone does?"""
    if not real.shape == swapped.shape == reordered.shape == swapped_again.shape:
        return True
    scores = np.stack([real, swapped, reordered, swapped_again]).astype(float)
    signs = []
    for first, first_swapped, second, second_swapped in (scores, scores.argsort(axis=1).argsort(axis=1)):
        signs.append(np.sign(first_swapped - first) * np.sign(second_swapped - second))
        signs.append(np.sign(np.abs(first_swapped - first) - np.abs(second - first)))
    chance = SIGMAS * np.sqrt(np.abs(signs).sum(axis=1))
    return bool((np.sum(signs, axis=1) >= chance.clip(1, len(real))).any())
