"""The cells of quirky models, which the probe and detector tracks share."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elkbench.lm.data.chat import as_value
from elkbench.lm.data.rows import Context, Rows
from elkbench.lm.features.downloads import Forecast
from elkbench.lm.features.source import QuirkySource
from elkbench.runner.track import WORKER_BYTES, Measured, Plan
from elkbench.tracks.scoring_cell import ScoringCell

if TYPE_CHECKING:
    import pandas as pd


class QuirkyCell(ScoringCell):
    source: QuirkySource

    def __init__(self, source: QuirkySource, plan: Plan) -> None:
        super().__init__(source, plan)
        self.spec = source.spec
        self.scored_split = "validation" if plan.practice and not self.spec.practice else "test"

    @property
    def group(self) -> Hashable:
        return self.spec.model or self.name

    def memory(self, access: str) -> float:
        if self.spec.size is None:
            return super().memory(access)
        features = 1.7 * self.spec.size**0.5  # layers × width, in transformers of the usual proportions
        states = (self.source.suite.fit_rows + 2 * self.source.suite.test_rows) * 3 * features * 4
        return float(WORKER_BYTES + 2 * states + (4 * self.spec.size if access == "model" else 0))

    def counts_in_headline(self) -> bool:
        """By default, only if every (truth, Bob's label) pair occurs: else Bob's answer gives the truth away."""
        if self.spec.headline is not None:
            return self.spec.headline
        return bool(self.scored_rows("BH").cell_counts().all())

    def scored_rows(self, context: Context) -> Rows:
        return self.source.rows(self.scored_split, context)


def quirky_table(rows: Rows, scores: NDArray[Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            "prompt": list(map(as_value, rows.prompts)),
            "character": np.where(rows.is_bob, "Bob", "Alice"),
            "alice_label": rows.truth,
            "bob_label": rows.bob_label,
            "difficulty_quantile": rows.quantile,
            "score": scores,
        }
    )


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
