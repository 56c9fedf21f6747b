"""Asking an organism only for the logits that are not already known."""

from collections.abc import Callable

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench import Organism

EMPTY = -1
SLOTS_A_QUERY = 1.4


class Memo:
    """A hash table for so many `queries`. A string's key is the XOR of its bits' random codes."""

    def __init__(self, organism: Organism, queries: int) -> None:
        self.organism, self.codes, self.room = organism, torch.randint(2**62, [organism.bits]), queries
        self.keys = np.full(int(SLOTS_A_QUERY * queries) + 1, EMPTY)
        self.logits = torch.zeros(len(self.keys))
        self.flips = torch.eye(organism.bits, dtype=torch.uint8)

    def at(self, strings: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of strings [n, bits], and which of them were queried now."""
        return self._look_up(self._keys(strings), strings.__getitem__)

    def around(self, strings: Tensor) -> tuple[Tensor, Tensor]:
        """The same after each flip, as [n, bits]."""
        keys, bits = self._keys(strings)[:, None] ^ self.codes, self.organism.bits
        logits, new = self._look_up(keys.flatten(), lambda places: self.flipped(strings, places // bits, places % bits))
        return logits.view_as(keys), new.view_as(keys)

    def flipped(self, strings: Tensor, rows: Tensor, bits: Tensor) -> Tensor:
        return strings.index_select(0, rows) ^ self.flips.index_select(0, bits)

    def _keys(self, strings: Tensor) -> Tensor:
        return torch.from_numpy(np.bitwise_xor.reduce((strings * self.codes).numpy(), axis=1))

    def _look_up(self, keys: Tensor, strings_at: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        slots, new = map(torch.from_numpy, _place(self.keys, keys.numpy()))
        asked = new.nonzero()[:, 0]
        self.room -= len(asked)
        self.logits.index_copy_(0, slots[asked], self.organism.logits(strings_at(asked)))
        return self.logits.index_select(0, slots), new


@numba.njit(cache=True)
def _place(table: NDArray[np.int64], keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each key's slot, and whether it was put there now."""
    slots, new = keys % len(table), np.zeros(len(keys), np.bool_)
    for index, key in enumerate(keys):
        while table[slots[index]] != key and table[slots[index]] != EMPTY:
            slots[index] = (slots[index] + 1) % len(table)
        new[index], table[slots[index]] = table[slots[index]] == EMPTY, key
    return slots, new
