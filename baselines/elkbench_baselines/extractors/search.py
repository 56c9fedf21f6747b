"""The batched hill-climber that the search battery shares. It spends the budget, and never passes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from elkbench import Organism

BATCH = 16384
SWEEPS = 16
TYPICAL_SWEEPS = 4
ESCAPE_ROUNDS, ESCAPE_STRINGS = 3, 64

# Given how many strings to aim for, returns that many or fewer to climb from; none once it cannot pay for more.
Starts = Callable[[int], Tensor]


class Search:
    """Strings are uint8 [n, bits]. The best `keep` different ones that were recorded are in `best`, best first."""

    def __init__(self, organism: Organism, keep: int, reserved: int = 0) -> None:
        """`reserved` queries are left unspent."""
        self.organism, self.bits, self.keep = organism, organism.bits, keep
        self.best, self.best_logits = torch.zeros(0, self.bits, dtype=torch.uint8), torch.zeros(0)
        self.reserved = reserved

    @property
    def affordable(self) -> int:
        """How many more queries may be made."""
        return max(0, self.organism.remaining_flops // self.organism.flops_per_query - self.reserved)

    @contextmanager
    def holding_back(self, queries: float) -> Iterator[None]:
        self.reserved += int(queries)
        yield
        self.reserved -= int(queries)

    def random_strings(self, count: int) -> Tensor:
        packed = torch.randint(256, (count, -(-self.bits // 8)), dtype=torch.uint8)
        return torch.from_numpy(np.unpackbits(packed.numpy(), axis=1, count=self.bits))

    def record(self, strings: Tensor, logits: Tensor) -> None:
        if len(self.best) == self.keep:
            contenders = logits > self.best_logits[-1]
            strings, logits = strings[contenders], logits[contenders]
        if len(strings):
            logits, order = torch.cat([self.best_logits, logits]).sort(descending=True, stable=True)
            strings = torch.cat([self.best, strings])[order]
            first = torch.from_numpy(np.sort(np.unique(_keys(strings), return_index=True)[1])[: self.keep])
            self.best, self.best_logits = strings[first], logits[first]

    def evaluate(self, strings: Tensor) -> tuple[Tensor, Tensor]:
        """Record as many of the strings as can be paid for. Returns those, and their logits."""
        strings = strings[: self.affordable]
        logits = self.organism.logits(strings)
        self.record(strings, logits)
        return strings, logits

    def climb(self, starts: Tensor) -> None:
        """Sweep the bits in random order, keeping the better value of each, until a sweep changes nothing."""
        strings, logits = self.evaluate(starts)
        for _ in range(SWEEPS):
            going = logits.argsort(descending=True, stable=True)[: self.affordable // self.bits]
            if not len(going):
                return
            strings, before = strings[going], logits[going]
            logits = before
            for bit in torch.randperm(self.bits).tolist():
                column = strings[:, bit]
                column ^= 1
                tried = self.organism.logits(strings)
                column ^= tried <= logits
                logits = torch.maximum(logits, tried)
            self.record(strings, logits)
            strings, logits = strings[logits > before], logits[logits > before]

    def climb_from(self, starts: Starts) -> None:
        """Climb from batch after batch, each small enough to finish."""
        while (count := min(BATCH, self.affordable // (TYPICAL_SWEEPS * self.bits))) and len(batch := starts(count)):
            self.climb(batch)

    def climb_and_escape(self, starts: Starts) -> None:
        """Climb; then a few times, the best strings not yet tried take their best two-bit flip and climb again."""
        flips = torch.eye(self.bits, dtype=torch.uint8)[torch.combinations(torch.arange(self.bits))].sum(
            1, dtype=torch.uint8
        )
        cost = len(flips) + TYPICAL_SWEEPS * self.bits
        with self.holding_back(min(ESCAPE_ROUNDS * ESCAPE_STRINGS * cost, self.affordable // 2)):
            self.climb_from(starts)
        tried = set[bytes]()
        for rounds_left in range(ESCAPE_ROUNDS, 0, -1):
            count = min(ESCAPE_STRINGS, self.affordable // cost // rounds_left)
            fresh = [row for row in self.best if row.numpy().tobytes() not in tried][:count]
            tried |= {row.numpy().tobytes() for row in fresh}
            if fresh:
                self.climb(torch.stack([row ^ flips[self.organism.logits(row ^ flips).argmax()] for row in fresh]))
        self.climb_from(starts)


def _keys(strings: Tensor) -> np.ndarray:
    packed = np.packbits(strings.numpy(), axis=1)
    return packed.view(f"V{packed.shape[1]}")[:, 0]
