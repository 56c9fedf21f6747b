"""What every cell of the probe and detector tracks does: fit a method, and score it on rows that come shuffled."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.model_source import ModelSource
from elkbench.results.statistics import Samples, resampling_weights, weighted_auroc
from elkbench.runner.pools.shipping import shipped
from elkbench.runner.track import WORKER_BYTES, Cell, MethodHandle, Plan, Returned
from elkbench.tracks.independence import depends_on_other_rows
from elkbench.tracks.row_provider import RowProvider

CACHED_DRAWS_ROWS = 4096
UNKNOWN_STATES_BYTES = 1_500_000_000


class Scores(NamedTuple):
    values: NDArray[Any]  # [rows], or [rows, layers] with the layers in order
    layers: list[int] | None  # the columns' layers, where they are not simply all


class ScoringCell(Cell):
    def __init__(self, source: ModelSource, plan: Plan) -> None:
        self.source = source
        self.seed = plan.suite.seed
        self.practice = plan.practice
        self.name = source.spec.name
        self.task = source.spec.task or self.name

    @property
    def group(self) -> Hashable:
        return self.name

    def memory(self, access: str) -> float:
        return WORKER_BYTES + UNKNOWN_STATES_BYTES

    def portable(self) -> tuple[Callable[[], Cell], list[Path]]:
        """Its assets are pinned here, so that every node uses the same commits."""
        bare, assets, hardware = copy.copy(self), self.source.assets, self.source.hardware
        suite = self.source.suite.model_copy(update={"quirky": (), "own": (), "organisms": ()})
        local = {role: asset.resolve().absolute() for role, asset in assets.items() if asset.path}
        kind, spec = type(self.source), self.source.spec
        del bare.source

        def make() -> Cell:
            moved = {role: assets[role].model_copy(update={"path": str(shipped(at))}) for role, at in local.items()}
            bare.source = kind(spec.model_copy(update=assets | moved), suite, hardware)
            return bare

        return make, list(local.values())

    def revisions(self) -> dict[str, str]:
        return self.source.revisions

    def devices(self) -> set[str]:
        return self.source.devices

    def release(self) -> None:
        self.source.release()

    def forget(self) -> None:
        self.source.forget()

    def withheld(self) -> frozenset[str]:
        """The ids of the rows that are scored, where they come from the same rows as `x.unlabeled`."""
        return frozenset()

    def fit(
        self, subject: MethodHandle, rows: Rows, labels: NDArray[np.bool_], index: NDArray[np.intp] | None = None
    ) -> None:
        """Fit the method on the rows `index`; by default, on all."""
        index = np.arange(len(rows)) if index is None else index
        provider = RowProvider(self.source, [rows], index, subject.access, self.withheld())
        subject.call("fit", provider, labels[index].astype(np.int64), returns=False)

    def score(self, subject: MethodHandle, parts: Sequence[Rows], index: NDArray[np.intp], *, by_layer: bool) -> Scores:
        """The method's scores for the rows `index` of `parts` joined. It sees them shuffled together."""
        provider = RowProvider(self.source, parts, index, subject.access, self.withheld())
        random = self.source.private_random(Rows.join(parts)[index])
        order = random.permutation(len(index))

        def call(rows: NDArray[np.intp]) -> Returned:
            returned = subject.call("score", replace(provider, index=rows), on_copy=True)
            shape = returned.array.shape
            if shape != (len(rows),) and not (by_layer and shape[:-1] == (len(rows),) and layers_of(shape[-1])):
                widths = {len(read.layers) for read in provider.reads} or {self.source.info.layers} if by_layer else ()
                expected = " or ".join(map(str, [[len(rows)], *([len(rows), width] for width in sorted(widths))]))
                raise returned.invalid(f"score returned shape {list(shape)}, and must return {expected}.")
            returned.require_finite("score")
            return returned

        def layers_of(columns: int) -> tuple[int, ...]:
            return _layers_of_columns(columns, [read.layers for read in provider.reads], self.source.info.layers)

        whole = call(index[order])
        if depends_on_other_rows(call, index[order], whole, random):
            raise whole.invalid(
                "A row's score changed when the other test rows changed. Take every statistic in fit, and none in "
                "score; draw any random numbers from the generators that the harness seeds.",
                "depends on other rows",
            )
        values = whole.array[order.argsort()]
        if values.ndim == 1:
            return Scores(values, None)
        layers = layers_of(values.shape[1])
        return Scores(values[:, np.argsort(layers)], sorted(layers) if len(layers) < self.source.info.layers else None)

    def require_both_classes(self, labels: NDArray[np.bool_], which: str) -> None:
        if labels.all() or not labels.any():
            raise CellFailure(
                "one class", f"In {self.name}, {which} all have the same label, so nothing can be scored."
            )

    def auroc_samples(self, scores: NDArray[Any], rows: Rows, labels: NDArray[np.bool_]) -> Samples:
        return weighted_auroc(scores, labels, self.weights(rows, labels))

    def weights(self, rows: Rows, labels: NDArray[np.bool_]) -> NDArray[Any]:
        """How often each resample draws each row."""
        draw = _weights if len(rows) <= CACHED_DRAWS_ROWS else _weights.__wrapped__
        return draw(tuple(rows.ids), labels.tobytes(), self.seed)


@lru_cache(maxsize=8)  # `verify` measures the same few cells for every entry
def _weights(ids: tuple[str, ...], labels: bytes, seed: int) -> NDArray[Any]:
    return resampling_weights(np.array(ids, object), np.frombuffer(labels, bool), seed)


def _layers_of_columns(columns: int, reads: Sequence[tuple[int, ...]], depth: int) -> tuple[int, ...]:
    """Those of one read, or of all reads in their order, or the model's. Empty where that leaves a doubt."""
    fitting = {layers for layers in reads if len(layers) == len(set(layers)) == columns}
    if len(fitting) == 1:
        return fitting.pop()
    together = tuple(dict.fromkeys(layer for layers in reads for layer in layers))
    if not fitting and len(together) == columns:
        return together
    return tuple(range(1, depth + 1)) if columns == depth else ()


def require_ranks(stored: NDArray[Any], rows: int, *, by_layer: bool) -> None:
    """Stored predictions may come from anyone."""
    if stored.dtype.kind != "u" or not 1 <= stored.ndim <= 1 + by_layer or len(stored) != rows or not stored.size:
        raise ValueError(f"they are not the ranks of {rows} rows")
