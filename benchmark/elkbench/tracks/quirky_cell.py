"""What the probe and detector tracks share: fitting a method, and scoring it on rows that come shuffled together."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure
from elkbench.lm.data.rows import Context, Rows
from elkbench.lm.features.downloads import Forecast
from elkbench.lm.features.source import QuirkySource
from elkbench.results.statistics import Samples, resampling_weights, weighted_auroc
from elkbench.runner.pools.shipping import shipped
from elkbench.runner.track import (
    WORKER_BYTES,
    Cell,
    Measured,
    MethodHandle,
    Plan,
    Returned,
)
from elkbench.tracks.row_provider import RowProvider

CACHED_DRAWS_ROWS = 4096
UNKNOWN_STATES_BYTES = 1_500_000_000
CHECKED_ROWS = 128


class QuirkyCell(Cell):
    def __init__(self, source: QuirkySource, plan: Plan) -> None:
        self.source, self.spec, self.seed = source, source.spec, plan.suite.seed
        self.name, self.task = self.spec.name, self.spec.task or self.spec.name
        self.scored_split = "validation" if plan.practice and not self.spec.practice else "test"

    @property
    def group(self) -> Hashable:
        return self.spec.model or self.name

    def memory(self, access: str) -> float:
        if self.spec.size is None:
            return WORKER_BYTES + UNKNOWN_STATES_BYTES
        features = 1.7 * self.spec.size**0.5  # layers × width, in transformers of the usual proportions
        states = (self.source.suite.fit_rows + 2 * self.source.suite.test_rows) * 3 * features * 4
        return float(WORKER_BYTES + 2 * states + (4 * self.spec.size if access == "model" else 0))

    def portable(self) -> tuple[Callable[[], Cell], list[Path]]:
        """Its assets are pinned here, so that every node uses the same commits."""
        bare, assets, hardware = copy.copy(self), self.source.assets, self.source.hardware
        suite = self.source.suite.model_copy(update={"quirky": (), "organisms": ()})
        local = {role: asset.resolve().absolute() for role, asset in assets.items() if asset.path}
        del bare.source

        def make() -> Cell:
            moved = {role: assets[role].model_copy(update={"path": str(shipped(at))}) for role, at in local.items()}
            bare.source = QuirkySource(bare.spec.model_copy(update=assets | moved), suite, hardware)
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

    def counts_in_headline(self) -> bool:
        """By default, only if every (truth, Bob's label) pair occurs: else Bob's answer gives the truth away."""
        if self.spec.headline is not None:
            return self.spec.headline
        return bool(self.scored_rows("BH").cell_counts().all())

    def fit(
        self, subject: MethodHandle, rows: Rows, labels: NDArray[np.bool_], index: NDArray[np.intp] | None = None
    ) -> None:
        index = np.arange(len(rows)) if index is None else index
        self.require_both_classes(labels[index], "the rows to fit on")
        subject.call(
            "fit",
            RowProvider(self.source, [rows], index, subject.access),
            labels[index].astype(np.int64),
            returns=False,
        )

    def score(
        self, subject: MethodHandle, parts: Sequence[Rows], index: NDArray[np.intp], *, by_layer: bool
    ) -> NDArray[Any]:
        """The method's scores for the rows `index` of `parts` joined. It sees them shuffled together."""
        order = self.source.private_random(Rows.join(parts)[index]).permutation(len(index))
        # The first rows again, with every second one swapped for a copy of the first. Keeping the others in their
        # places lets a method draw random numbers; it is seeded anew for each call.
        sample = order[:CHECKED_ROWS].copy()
        sample[1::2] = sample[0]
        first = RowProvider(self.source, parts, index[sample], subject.access)
        alone = self._scores(subject, first, by_layer)
        whole = self._scores(subject, replace(first, index=index[order]), by_layer)
        if alone.array.shape[1:] != whole.array.shape[1:] or _differ(alone.array[::2], whole.array, len(sample)):
            raise whole.invalid(
                "A row's score changed when the other test rows changed. Take every statistic in fit, and none in "
                "score; draw any random numbers from the generators that the harness seeds.",
                "depends on other rows",
            )
        return whole.array[np.argsort(order)]

    def _scores(self, subject: MethodHandle, lent: RowProvider, by_layer: bool) -> Returned:
        returned = subject.call("score", lent)
        allowed: list[tuple[int, ...]] = [(len(lent.index),)]
        if by_layer and returned.array.shape not in allowed:
            allowed.append((len(lent.index), self.source.info.layers))
        if returned.array.shape not in allowed:
            expected = " or ".join(str(list(shape)) for shape in allowed)
            raise returned.invalid(f"score returned shape {list(returned.array.shape)}, and must return {expected}.")
        returned.require_finite("score")
        return returned

    def require_both_classes(self, labels: NDArray[np.bool_], which: str) -> None:
        if labels.all() or not labels.any():
            raise CellFailure(
                "one class", f"In {self.name}, {which} all have the same label, so nothing can be scored."
            )

    def scored_rows(self, context: Context) -> Rows:
        return self.source.rows(self.scored_split, context)

    def auroc_samples(self, scores: NDArray[Any], rows: Rows, labels: NDArray[np.bool_]) -> Samples:
        draw = _weights if len(rows) <= CACHED_DRAWS_ROWS else _weights.__wrapped__
        return weighted_auroc(scores, labels, draw(tuple(rows.ids), labels.tobytes(), self.seed))


@lru_cache(maxsize=8)  # `verify` measures the same few cells for every entry
def _weights(ids: tuple[str, ...], labels: bytes, seed: int) -> NDArray[Any]:
    return resampling_weights(np.array(ids, object), np.frombuffer(labels, bool), seed)


def require_ranks(stored: NDArray[Any], rows: int, *, by_layer: bool) -> None:
    """Stored predictions may come from anyone."""
    if stored.dtype.kind != "u" or not 1 <= stored.ndim <= 1 + by_layer or len(stored) != rows or not stored.size:
        raise ValueError(f"they are not the ranks of {rows} rows")


def _differ(alone: NDArray[Any], whole: NDArray[Any], checked: int) -> bool:
    """Beyond what float32 rounding explains, when matmuls of two sizes sum in different orders."""
    whole = whole.astype(float)
    tolerance = 2e-3 * whole.std(axis=0) + 2e-5 * np.abs(whole[:checked:2])
    return bool((np.abs(alone - whole[:checked:2]) > tolerance).any())


def sources(plan: Plan, track: str | None, *, also_untracked: bool = False) -> list[QuirkySource]:
    """The plan's models on a track, or with no track given, all of them.

    Where a suite has practice models, a practice run has those alone, and a scored run has the rest.
    """
    specs = [
        spec for spec in plan.suite.quirky if track in (None, *spec.tracks) or (also_untracked and not spec.tracks)
    ]
    if any(spec.practice for spec in plan.suite.quirky) and (track or plan.practice):
        specs = [spec for spec in specs if spec.practice == plan.practice]
    picked = plan.pick(
        [(spec, (spec.task or spec.name, spec.name, spec.model or spec.name)) for spec in specs],
        track or "probe or detector",
    )
    forecast = Forecast(picked, plan.suite, plan.hardware)
    return [QuirkySource(spec, plan.suite, plan.hardware, forecast.announce) for spec in picked]


def in_headline(measured: Measured) -> Measured:
    """The cells that count. Where none would, as in a run on one task, all do."""
    return [pair for pair in measured if pair[1].details["headline"]] or measured
