"""Differences between entries, paired on the same bootstrap resamples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from elkbench.board.rungs import tasks_by_rung
from elkbench.errors import InputError
from elkbench.results.model import Result, Score
from elkbench.results.resamples import HEADLINE, Resamples, column_key, read_resamples
from elkbench.results.store import Entry

TAIL = 0.025
MOST_DIGITS = 12


class Difference(Score):
    """Score `a` less score `b`, with the paired interval."""

    name: str
    a: float | None
    b: float | None
    tied: bool | None = None  # whether the interval includes zero

    def digits(self, usual: int) -> int:
        """Enough of them that an interval which excludes zero is not written as if it reached it."""
        nearest = min(abs(self.low or 0), abs(self.high or 0))
        if self.tied is not False:
            return usual
        return next((count for count in range(usual, MOST_DIGITS) if round(nearest, count)), MOST_DIGITS)


def leads(resamples: Sequence[NDArray[np.float32]]) -> NDArray[np.bool_]:
    """[i, j], for i < j: whether the 95% interval of entry i's score less entry j's is above zero."""
    stacked = np.stack(resamples)
    found = np.zeros((len(stacked), len(stacked)), bool)
    # A quantile for each pair is too slow for a large board. A count settles all but the pairs at this boundary.
    boundary = int(TAIL * (stacked.shape[1] - 1)) + 1
    for index, own in enumerate(stacked):
        rest, ahead = stacked[index + 1 :], found[index, index + 1 :]
        reversals = (rest >= own).view(np.uint8).sum(axis=1, dtype=np.uint16)
        ahead[:] = reversals < boundary
        if (close := reversals == boundary).any():
            ahead[close] = np.quantile(own.astype(float) - rest[close], TAIL, axis=1) > 0
    return found


def compare(first: Entry | Result, second: Entry | Result) -> list[Difference]:
    """The first's score less the second's: `overall`, then each rung and each task."""
    a, b = (each.result if isinstance(each, Entry) else each for each in (first, second))
    if not a.shares_cells_with(b):
        raise InputError(
            f"{a.name} and {b.name} are not of the same suite, revisions and track, or not of the same part of it."
        )
    ours, theirs = _resamples(first), _resamples(second)
    columns = (a.summaries if tasks_by_rung(a) else {}) | a.tasks
    others = b.summaries | b.tasks
    pairs = [("overall", HEADLINE, a.score, b.score)]
    pairs += [(name, column_key(name), score, others.get(name, Score())) for name, score in columns.items()]
    return [difference(name, x.value, y.value, ours.get(key), theirs.get(key)) for name, key, x, y in pairs]


def difference(
    name: str, a: float | None, b: float | None, ours: NDArray[np.float32] | None, theirs: NDArray[np.float32] | None
) -> Difference:
    if a is None or b is None or ours is None or theirs is None:
        return Difference(name=name, a=a, b=b)
    found = Score.of(np.append(a - b, ours.astype(float) - theirs))
    return Difference(name=name, a=a, b=b, tied=(found.low or 0) <= 0 <= (found.high or 0), **found.model_dump())


def _resamples(entry: Entry | Result) -> Resamples:
    if isinstance(entry, Result):
        if HEADLINE not in entry.resamples():
            raise InputError(f"{entry.name} cannot be compared: it has no score, or did not come from elkbench.run.")
        return entry.resamples()
    try:
        return read_resamples(entry.folder)
    except InputError as error:
        raise InputError(f"{entry.result.name} cannot be compared: {error}") from None
