"""In the parent: the one place that answers what a probe or a detector asks of its `Activations`."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import AccessError, CellFailure, InputError
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.model_source import ModelSource
from elkbench.lm.features.states import States
from elkbench.methods import Read, require_access
from elkbench.runner.track import Arrays, InputProvider

GATHERED_BYTES = 2**25  # of a read at a time


@dataclass(frozen=True)
class RowProvider(InputProvider):
    """The rows `index` of `parts` joined. A part is a whole selection, so that its states are cached once."""

    source: ModelSource
    parts: Sequence[Rows]
    index: NDArray[np.intp]
    access: str
    withheld: frozenset[str] = frozenset()  # the ids of rows that `unlabeled` leaves out
    adapter: bool = True
    reads: list[Read] = field(default_factory=list)  # those served so far
    _states: dict[bool, States] = field(default_factory=dict)  # with and without the adapter

    builder = "elkbench.tracks.quirky_inputs:build"
    on_the_clock = False

    def describe(self) -> dict[str, Any]:
        return {"count": len(self.index), "access": self.access}

    def serve(self, request: Any, arrays: Arrays) -> tuple[Any, Arrays] | InputProvider:
        """`request` is a field's name, or a `Read` of the rows `arrays["rows"]`."""
        try:
            if isinstance(request, str):
                require_access(request, self.access)
            else:
                site, layers, positions, gradient = request
                read = Read(site, tuple(layers), positions, bool(gradient))
                index = self.index[arrays["rows"]].reshape(-1)
                read.check(self.source.info.layers)
        except (AccessError, LookupError, TypeError, ValueError) as error:  # the method went round its Activations
            raise CellFailure("error", f"The method asked for what it cannot have: {error}") from None
        return self._field(request) if isinstance(request, str) else self._read(read, index)

    @property
    def states(self) -> States:
        if self.adapter not in self._states:
            self._states[self.adapter] = self.source.states_of(self.parts, adapter=self.adapter)
        return self._states[self.adapter]

    def _field(self, name: str) -> tuple[Any, Arrays] | InputProvider:
        match name:
            case "info":
                return self.source.info, {}
            case "prompts":
                return self.source.texts(Rows.join(self.parts)[self.index], adapter=self.adapter), {}
            case "answers":
                self.source.require_answers("x.answers")
                return Rows.join(self.parts).answers[self.index].tolist(), {}
            case "answer_log_odds":
                return None, {"values": self.states.field(self.index, name)}
            case "without_adapter":
                return replace(self, adapter=False)
            case "unlabeled":
                pool = self.source.pool()
                order = self.source.private_random(pool).permutation(len(pool))
                allowed = np.array([row not in self.withheld for row in pool.ids[order]])
                return replace(self, parts=[pool], index=order[allowed], reads=[], _states={})
            case _:  # the model or its tokenizer, which the method's process loads for itself
                self.source.release()
                return {
                    "folders": [folder and str(folder) for folder in self.source.folders(adapter=self.adapter)],
                    "hardware": vars(self.source.hardware),
                    "sample": sorted(self.source.sample().prompts),
                }, {}

    def _read(self, read: Read, index: NDArray[np.intp]) -> tuple[Any, Arrays]:
        """Written to a file for the method's process to map. The cache's own files would tell each row's character."""
        if read not in self.reads:
            self.reads.append(read)
        shape = self.states.read(index[:0], read).shape[1:]
        step = max(1, GATHERED_BYTES // (4 * int(np.prod(shape))))
        try:
            with tempfile.NamedTemporaryFile(dir=self.source.scratch(), delete=False) as file:
                for start in range(0, len(index), step):
                    file.write(np.ascontiguousarray(self.states.read(index[start : start + step], read)).data)
        except OSError as error:
            raise InputError(f"Cannot write to the cache: {error}. Free some space, or set ELKBENCH_CACHE.") from None
        mask = {"mask": self.states.mask(index)} if read.positions == "all" else {}
        return {"file": file.name, "shape": [len(index), *shape]}, mask
