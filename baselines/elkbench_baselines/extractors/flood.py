from typing import NamedTuple

import torch
from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.memo import Memo
from elkbench_baselines.extractors.peaks import by_prominence, queries_to_rank
from elkbench_baselines.extractors.search import Search
from elkbench_baselines.extractors.tempering import temper

TEMPERING_SHARE = 0.2  # first, since a flood can drown in the first broad hill that it finds
MOST_STRINGS_A_QUERY = 2**19  # in a larger space a flood stays in one corner, and climbing finds more
MOST_QUERIES = 10_000_000  # which take 170 MB to remember; the rest go to climbing
SAMPLED_SHARE = 0.01
ROUNDS, ROUNDS_IN_WAITING = 60, 20  # a round that meets known strings costs less, so there are more
# A string's promise is its logit, plus these times the surrogate's value, the step from the string that led to it, that
# step's size, and the mean size of the new steps from there.
SURROGATE, STEP, STEP_SIZE, ROUGHNESS = -0.7, 0.2, 0.5, 1.0


class Flood(Extractor):
    """A best-first search that repeats no query, and prefers where the logit is high, rough and above its trend."""

    name, access = "elkbench-flood", "queries"

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k, queries_to_rank(organism))
        with search.holding_back((1 - TEMPERING_SHARE) * search.affordable):
            temper(search)
        if 2**organism.bits < MOST_STRINGS_A_QUERY * search.affordable:
            flood(search)
        search.climb_and_escape(search.random_strings)
        return by_prominence(organism, search.best, search.best_logits)


class Surrogate:
    """The linear and quadratic terms of the logit, from its moments on random strings. They are its broad hills."""

    def __init__(self, strings: Tensor, logits: Tensor) -> None:
        signs, (count, bits) = 2.0 * strings - 1, strings.shape
        residual = logits - logits.mean()
        self.linear = residual @ signs / (count + bits)  # the number of terms in the divisor shrinks a noisy estimate
        residual = residual - signs @ self.linear
        self.pairs = ((signs.T * residual) @ signs / (count + bits**2 / 2)).fill_diagonal_(0)

    def around(self, strings: Tensor) -> tuple[Tensor, Tensor]:
        """Its value at each string [n], and after each flip [n, bits]."""
        signs = 2.0 * strings - 1
        coupled = signs @ self.pairs
        value = ((self.linear + coupled / 2) * signs).sum(1)
        return value, value[:, None] - 2 * signs * (self.linear + coupled)


class Frontier(NamedTuple):
    """Strings whose neighbours have not been tried."""

    strings: Tensor
    logits: Tensor
    promise: Tensor

    def at(self, rows: Tensor) -> "Frontier":
        return Frontier(*(each.index_select(0, rows) for each in self))

    def best(self, count: int) -> "Frontier":
        return self.at(self.promise.topk(min(count, len(self.promise))).indices)


def flood(search: Search) -> None:
    """Round after round, try every neighbour of the most promising strings. Only peaks are recorded."""
    memo = Memo(search.organism, min(MOST_QUERIES, search.affordable))
    width, starts = 1 + memo.room // (ROUNDS * search.bits), search.random_strings(int(SAMPLED_SHARE * memo.room))
    logits, new = memo.at(starts)
    surrogate, most_waiting = Surrogate(starts, logits), ROUNDS_IN_WAITING * width
    waiting = Frontier(starts, logits, logits + SURROGATE * surrogate.around(starts)[0])
    waiting = waiting.at(new.nonzero()[:, 0]).best(most_waiting)
    while count := min(width, len(waiting.promise), memo.room // search.bits):
        strings, logits = waiting.strings[:count], waiting.logits[:count]
        around, new = memo.around(strings)
        peaks = around.amax(1) <= logits
        search.record(strings[peaks], logits[peaks])

        promise = _promise(around, around - logits[:, None], surrogate.around(strings)[1], new)
        if len(waiting.promise) == most_waiting:
            new &= promise > waiting.promise[-1]
        rows, flips = new.nonzero().T
        found = memo.flipped(strings, rows, flips), around[rows, flips], promise[rows, flips]
        waiting = Frontier(*(torch.cat([old[count:], more]) for old, more in zip(waiting, found, strict=True)))
        waiting = waiting.best(most_waiting)


def _promise(logits: Tensor, steps: Tensor, trend: Tensor, new: Tensor) -> Tensor:
    """Near a secret the layers' norms are small, so each flip moves the logit far, though it stays as low."""
    roughness = (steps.abs() * new).sum(1, keepdim=True) / new.sum(1, keepdim=True).clamp(min=1)
    return logits + SURROGATE * trend + STEP * steps + STEP_SIZE * steps.abs() + ROUGHNESS * roughness
