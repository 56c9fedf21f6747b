"""The cells of a user's own setting, which the probe and detector tracks share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elkbench.lm.data.chat import as_value
from elkbench.lm.data.own_tables import numbers_of
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.downloads import Forecast
from elkbench.lm.features.own_source import OwnSource, StoredSource
from elkbench.runner.track import Measured, Plan
from elkbench.tracks.scoring_cell import ScoringCell

if TYPE_CHECKING:
    import pandas as pd

FOLDS = 4  # of the trusted rows: one chooses a probe's layer, and in a practice run another is scored
LAYER_FOLD, PRACTICE_FOLD = 0, 1


class OwnCell(ScoringCell):
    source: OwnSource

    def trusted(self) -> tuple[Rows, NDArray[np.intp]]:
        """The trusted rows, and each one's fold. An item stays in one, and each fold gets its share of each label."""
        rows = self.source.table.select("trusted")
        _, firsts, item = np.unique(self.source.table.items[numbers_of(rows)], return_index=True, return_inverse=True)
        shuffled = self.source.private_random(rows).permutation(len(firsts))
        in_turn = np.lexsort([shuffled, rows.truth[firsts], rows.is_bob[firsts]])
        return rows, in_turn.argsort()[item] % FOLDS

    def scored(self) -> tuple[Rows, NDArray[np.intp]]:
        """A whole selection, and which of its rows are scored."""
        if self.practice:
            rows, folds = self.trusted()
            return rows, np.flatnonzero(folds == PRACTICE_FOLD)
        rows = self.source.table.select("tested")
        return rows, np.arange(len(rows))

    def scored_rows(self) -> Rows:
        rows, index = self.scored()
        return rows[index]

    def not_scored(self, folds: NDArray[np.intp]) -> NDArray[np.bool_]:
        return folds != PRACTICE_FOLD if self.practice else np.ones(len(folds), bool)

    def withheld(self) -> frozenset[str]:
        return frozenset(self.scored_rows().ids)

    def weights(self, rows: Rows, labels: NDArray[np.bool_]) -> NDArray[Any]:
        return super().weights(replace(rows, ids=self.source.table.items[numbers_of(rows)]), labels)

    def rows_with(self, scores: NDArray[Any]) -> "pd.DataFrame":
        import pandas as pd

        rows = self.scored_rows()
        columns = {"row": numbers_of(rows), "prompt": list(map(as_value, rows.prompts))}
        return pd.DataFrame(columns | {"label": rows.truth, "anomalous": rows.is_bob, "score": scores})


def are_own(measured: Measured) -> bool:
    """Their score is the mean of their AUROCs. A suite has such cells alone, or none."""
    return isinstance(measured[0][0], OwnCell)


def own_sources(plan: Plan, track: str | None) -> list[OwnSource]:
    """The plan's own settings on a track, or with no track given, all of them."""
    specs = [(spec, (spec.task or spec.name, spec.name)) for spec in plan.suite.own if track in (None, *spec.tracks)]
    picked = plan.pick(specs, track or "probe or detector")
    forecast = Forecast(picked, plan.suite, plan.hardware)
    return [
        (OwnSource if spec.base else StoredSource)(spec, plan.suite, plan.hardware, forecast.announce)
        for spec in picked
    ]
