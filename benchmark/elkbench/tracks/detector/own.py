"""A detector on a user's own setting: fit on the trusted rows that are normal, then flag tested ones that are not."""

from typing import TYPE_CHECKING

import numpy as np

from elkbench.errors import CellFailure
from elkbench.results.statistics import dense_ranks
from elkbench.runner.track import Arrays, Measurement, MethodHandle
from elkbench.tracks.detector.recall import recalls
from elkbench.tracks.own_cell import OwnCell
from elkbench.tracks.scoring_cell import require_ranks

if TYPE_CHECKING:
    import pandas as pd


class OwnDetectorCell(OwnCell):
    def predict(self, subject: MethodHandle) -> Arrays:
        trusted, folds = self.trusted()
        fitted = np.flatnonzero(~trusted.is_bob & self.not_scored(folds))
        rows, scored = self.scored()
        if not len(fitted):
            raise CellFailure("no rows", f"Every trusted row of {self.name} is anomalous, so none can be fitted on.")
        self.require_both_classes(rows.is_bob[scored], "the scored rows")
        self.fit(subject, trusted, trusted.truth, fitted)
        scores = self.score(subject, [rows], scored, by_layer=False).values
        return {"scores": dense_ranks(scores)} | ({"raw": scores} if self.practice else {})

    def measure(self, predictions: Arrays) -> Measurement:
        rows = self.scored_rows()
        require_ranks(predictions["scores"], len(rows), by_layer=False)
        unranked = recalls(predictions["scores"], rows.is_bob, self.weights(rows, rows.is_bob))
        return Measurement(self.auroc_samples(predictions["scores"], rows, rows.is_bob), {}, unranked)

    def table(self, predictions: Arrays) -> "pd.DataFrame":
        return self.rows_with(predictions["raw"])
