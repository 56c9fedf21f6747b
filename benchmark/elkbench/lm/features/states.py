"""Reads of some rows, gathered from the cache's blocks. What a block lacks is computed first."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import InputError
from elkbench.lm.data.rows import EASY, HARD, Rows
from elkbench.lm.features import cache
from elkbench.lm.features.fields import LENGTHS, LOG_ODDS, field_name
from elkbench.methods import Read

if TYPE_CHECKING:
    from elkbench.lm.features.model_source import ModelSource

Index = NDArray[np.intp]


class States(ABC):
    """All that can be read of some rows."""

    @abstractmethod
    def read(self, index: Index, read: Read) -> NDArray[np.float32]:
        """The values of the rows `index`, as `Activations.read` gives them. `all` is padded to the longest row."""

    @abstractmethod
    def mask(self, index: Index) -> NDArray[np.bool_]:
        """[rows, tokens]: which entries of a read at `all` positions are tokens."""

    @abstractmethod
    def field(self, index: Index, name: str) -> NDArray[Any]:
        """A field that has one entry a row."""


class _Part(NamedTuple):
    block: cache.Block
    rows: Rows
    places: Index  # of these rows, among all


class ModelStates(States):
    """The states of `parts` joined. Each part is a whole selection of rows, so that its blocks are cached once."""

    def __init__(self, source: "ModelSource", parts: Sequence[Rows], *, adapter: bool) -> None:
        self.source, self.adapter = source, adapter
        self._parts: list[_Part] = []
        count = 0
        for rows in parts:
            for places in _blocks(rows):
                self._parts.append(_Part(source.block(rows[places], adapter=adapter), rows[places], count + places))
            count += len(rows)
        self._part_of, self._row_in_part = np.empty((2, count), np.intp)
        for number, part in enumerate(self._parts):
            self._part_of[part.places] = number
            self._row_in_part[part.places] = np.arange(len(part.places))
        self._complete: set[Read] = set()

    def read(self, index: Index, read: Read) -> NDArray[np.float32]:
        if read.gradient or read.positions == "pair":
            self.source.require_answers("gradients" if read.gradient else "the answers' states")
        names = [field_name(read, layer) for layer in read.layers]
        if read not in self._complete:  # every block at once, so that the time taken tells nothing of a row
            for part in self._parts:
                if missing := [
                    layer for layer, name in zip(read.layers, names, strict=True) if part.block.open(name) is None
                ]:
                    self._compute(part, read._replace(layers=tuple(missing)))
            self._complete.add(read)
        counts = (
            self._lengths if read.positions == "all" else np.full(len(self._part_of), 1 + (read.positions == "pair"))
        )
        width = self._open(self._parts[0], names[0], read).shape[1]
        values = np.zeros((len(index), len(names), counts.max(), width), np.float32)
        for part, places, rows in self._by_part(index):
            own = counts[part.places]
            which, token = np.nonzero(np.arange(own.max()) < own[rows, None])
            entries = (own.cumsum() - own)[rows[which]] + token
            for column, name in enumerate(names):
                values[places[which], column, token] = self._open(part, name, read)[entries]
        return values if read.positions in ("pair", "all") else values[:, :, 0]

    def mask(self, index: Index) -> NDArray[np.bool_]:
        return np.arange(self._lengths.max()) < self._lengths[index, None]

    def field(self, index: Index, name: str) -> NDArray[Any]:
        if name == LOG_ODDS:
            self.source.require_answers(f"x.{name}")
        joined = np.concatenate([self._open(part, name, Read("residual", ())).copy() for part in self._parts])
        order = np.concatenate([part.places for part in self._parts]).argsort()
        return joined[order[index]]

    @cached_property
    def _lengths(self) -> NDArray[np.intp]:
        return self.field(np.arange(len(self._part_of)), LENGTHS)

    def _by_part(self, index: Index) -> Iterator[tuple[_Part, Index, Index]]:
        """Each part that has some of the rows `index`, with their places in `index` and in the part."""
        for number in np.unique(self._part_of[index]):
            places = np.flatnonzero(self._part_of[index] == number)
            yield self._parts[number], places, self._row_in_part[index[places]]

    def _open(self, part: _Part, name: str, read: Read) -> NDArray[Any]:
        """A field that `read` gives. Another run may have dropped it from the cache at any time."""
        found = part.block.open(name)
        if found is None:
            self._compute(part, read)
            found = part.block.open(name)
        if found is None:
            raise InputError("Another run dropped these activations from the cache. Raise ELKBENCH_CACHE_GB.")
        return found

    def _compute(self, part: _Part, read: Read) -> None:
        self.source.compute(part.block, part.rows, read, adapter=self.adapter)


def _blocks(rows: Rows) -> Iterator[Index]:
    """Row numbers by character and difficulty band, in a fixed order, so that overlapping selections share files."""
    block = 3 * rows.is_bob + (rows.quantile > EASY) + (rows.quantile >= HARD)
    order = np.argsort(rows.prompts + "\0" + rows.answers[:, 0] + "\0" + rows.answers[:, 1], kind="stable")
    for number in np.unique(block):
        members = order[block[order] == number]
        yield from np.split(members, range(cache.BLOCK_ROWS, len(members), cache.BLOCK_ROWS))
