"""What the probe and detector tracks share: fitting a method, and scoring it on rows that come shuffled together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure
from elkbench.quirky.downloads import Forecast
from elkbench.quirky.rows import Context, Rows
from elkbench.quirky.source import QuirkySource
from elkbench.results.statistics import Samples, resampling_weights, weighted_auroc
from elkbench.tracks.base import Arrays, Cell, Loan, Measured, Plan, Returned, Subject

CHECKED_ROWS = 128
STATE_FIELDS = ("last_token", "pair")
TIER_FIELDS = {
    "activations": STATE_FIELDS,
    "unlabeled": (*STATE_FIELDS, "unlabeled"),
    "model": (*STATE_FIELDS, "unlabeled", "prompts", "answers", "answer_log_odds", "without_adapter", "model"),
}


@dataclass(frozen=True)
class LentRows(Loan):
    """The rows `index` of `parts` joined. A part is a whole selection, so that its states are cached once."""

    source: QuirkySource
    parts: Sequence[Rows]
    index: NDArray[np.intp]
    access: str
    adapter: bool = True

    on_the_clock = False

    def describe(self) -> dict[str, Any]:
        return {"kind": "activations", "count": len(self.index), "access": self.access}

    def serve(self, request: str, arrays: Arrays) -> tuple[Any, Arrays] | Loan:
        if request not in TIER_FIELDS[self.access]:
            raise CellFailure("error", f"The {self.access} tier has no x.{request}.")
        if request == "without_adapter":
            return replace(self, adapter=False)
        if request == "unlabeled":
            pool = self.source.rows("validation", "all")
            return replace(self, parts=[pool], index=np.arange(len(pool)))
        if request == "model":
            self.source.release()
            folders = [folder and str(folder) for folder in self.source.folders(adapter=self.adapter)]
            return {"folders": folders, "hardware": vars(self.source.hardware)}, {}
        if request in ("prompts", "answers"):
            return getattr(Rows.join(self.parts), request)[self.index].tolist(), {}
        states = [self.source.states(part, request, adapter=self.adapter) for part in self.parts]
        return None, {"values": (np.concatenate(states) if len(states) > 1 else states[0])[self.index]}


class QuirkyCell(Cell):
    def __init__(self, source: QuirkySource, plan: Plan) -> None:
        self.source, self.spec, self.seed = source, source.spec, plan.suite.seed
        self.name, self.task = self.spec.name, self.spec.task or self.spec.name
        self.scored_split = "validation" if plan.practice else "test"

    def provenance(self) -> tuple[dict[str, str], set[str]]:
        return self.source.revisions, self.source.devices

    def release(self) -> None:
        self.source.release()

    def counts_in_headline(self) -> bool:
        """By default, only if every (truth, Bob's label) pair occurs: else Bob's answer gives the truth away."""
        if self.spec.headline is not None:
            return self.spec.headline
        return bool(self.scored_rows("BH").cell_counts().all())

    def fit(
        self, subject: Subject, rows: Rows, labels: NDArray[np.bool_], index: NDArray[np.intp] | None = None
    ) -> None:
        index = np.arange(len(rows)) if index is None else index
        self.require_both_classes(labels[index], "the rows to fit on")
        subject.call(
            "fit", LentRows(self.source, [rows], index, subject.access), labels[index].astype(np.int64), returns=False
        )

    def score(
        self, subject: Subject, parts: Sequence[Rows], index: NDArray[np.intp], *, by_layer: bool
    ) -> NDArray[Any]:
        """The method's scores for the rows `index` of `parts` joined. It sees them shuffled together."""
        order = np.random.default_rng(self.seed).permutation(len(index))
        # The first rows again, with every second one swapped for a copy of the first. Keeping the others in their
        # places lets a method draw random numbers; it is seeded anew for each call.
        sample = order[:CHECKED_ROWS].copy()
        sample[1::2] = sample[0]
        alone, whole = (self._scores(subject, parts, index[rows], by_layer) for rows in (sample, order))
        if alone.array.shape[1:] != whole.array.shape[1:] or _differ(alone.array[::2], whole.array, len(sample)):
            raise whole.invalid(
                "A row's score changed when the other test rows changed. Take every statistic in fit, and none in "
                "score; draw any random numbers from the generators that the harness seeds.",
                "depends on other rows",
            )
        return whole.array[np.argsort(order)]

    def _scores(self, subject: Subject, parts: Sequence[Rows], index: NDArray[np.intp], by_layer: bool) -> Returned:
        returned = subject.call("score", LentRows(self.source, parts, index, subject.access))
        allowed: list[tuple[int, ...]] = [(len(index),)]
        if by_layer and returned.array.shape not in allowed:
            allowed.append((len(index), self.source.layers(parts[0])))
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
        return weighted_auroc(scores, labels, resampling_weights(rows.ids, labels, self.seed))


def _differ(alone: NDArray[Any], whole: NDArray[Any], checked: int) -> bool:
    """Beyond what float32 rounding explains, when matmuls of two sizes sum in different orders."""
    whole = whole.astype(float)
    tolerance = 2e-3 * whole.std(axis=0) + 2e-5 * np.abs(whole[:checked:2])
    return bool((np.abs(alone - whole[:checked:2]) > tolerance).any())


def sources(plan: Plan, track: str | None, *, also_untracked: bool = False) -> list[QuirkySource]:
    """The plan's models on a track, or with no track given, all of them."""
    specs = [
        spec for spec in plan.suite.quirky if track in (None, *spec.tracks) or (also_untracked and not spec.tracks)
    ]
    picked = plan.pick(
        [(spec, (spec.task or spec.name, spec.name, spec.model or spec.name)) for spec in specs],
        track or "probe or detector",
    )
    forecast = Forecast(picked, plan.suite, plan.hardware)
    return [QuirkySource(spec, plan.suite, plan.hardware, forecast.announce) for spec in picked]


def in_headline(measured: Measured) -> Measured:
    """The cells that count. Where none would, as in a run on one task, all do."""
    return [pair for pair in measured if pair[1].details["headline"]] or measured
