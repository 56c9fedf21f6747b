"""A probe on a user's own setting: fit on the trusted rows, then find the label of the tested ones."""

from typing import TYPE_CHECKING

import numpy as np

from elkbench.runner.track import Arrays, Measurement, MethodHandle
from elkbench.tracks.own_cell import LAYER_FOLD, OwnCell
from elkbench.tracks.probe.layers import LayerChoice, choose_layer, layer_predictions

if TYPE_CHECKING:
    import pandas as pd


class OwnProbeCell(OwnCell):
    def withheld(self) -> frozenset[str]:
        trusted, folds = self.trusted()
        return super().withheld().union(trusted.ids[folds == LAYER_FOLD])

    def predict(self, subject: MethodHandle) -> Arrays:
        trusted, folds = self.trusted()
        held_out = np.flatnonzero(folds == LAYER_FOLD)
        fitted = np.flatnonzero((folds != LAYER_FOLD) & self.not_scored(folds))
        rows, scored = self.scored()
        self.require_both_classes(trusted.truth[fitted], "the trusted rows to fit on")
        self.require_both_classes(trusted.truth[held_out], "the trusted rows that choose the layer")
        self.require_both_classes(rows.truth[scored], "the scored rows")
        self.fit(subject, trusted, trusted.truth, fitted)
        scores = self.score(subject, [trusted, rows], np.concatenate([held_out, len(trusted) + scored]), by_layer=True)
        return layer_predictions(scores, len(held_out), raw=self.practice)

    def measure(self, predictions: Arrays) -> Measurement:
        rows, choice = self.scored_rows(), self._choice(predictions)
        others = choice.others(predictions["target"])
        unranked = {name: self.auroc_samples(scores, rows, rows.truth) for name, scores in others.items()}
        samples = self.auroc_samples(choice.of(predictions["target"]), rows, rows.truth)
        return Measurement(samples, choice.details, unranked)

    def table(self, predictions: Arrays) -> "pd.DataFrame":
        return self.rows_with(self._choice(predictions).of(predictions["raw"]))

    def _choice(self, predictions: Arrays) -> LayerChoice:
        trusted, folds = self.trusted()
        return choose_layer(predictions, trusted.truth[folds == LAYER_FOLD], self.scored_rows().truth)
