"""What the published detectors share: a probe's log-odds at every layer are the features."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor

from elkbench import Activations, Detector, Probe


class OverProbe(Detector):
    probe: ClassVar[type[Probe]]

    @abstractmethod
    def fit_outputs(self, outputs: Tensor) -> None:
        """Learn what is normal, from standardised outputs [n, layers]."""

    @abstractmethod
    def score_outputs(self, outputs: Tensor) -> Tensor: ...

    def fit(self, x: Activations, y: Tensor) -> None:
        if (rarer := int(y.bincount(minlength=2).min())) < 3:
            raise ValueError(f"A third of the rows is held out, so each label needs 3. One has {rarer}.")
        # A probe is too sure of the rows that it was fitted on, so what is normal is learned from a held-out third.
        by_label = y.argsort(stable=True)
        held_out = torch.zeros(len(x), dtype=torch.bool).index_fill(0, by_label[2::3], True)
        self.fitted = self.probe()
        self.fitted.fit(x[~held_out], y[~held_out])
        outputs = self.fitted.score(x[held_out]).double()
        self.mean, spread = outputs.mean(dim=0), outputs.std(dim=0)
        varies = spread > 1e-9 * outputs.abs().amax(dim=0)
        self.spread = torch.where(varies, spread, torch.inf)
        self.fit_outputs((outputs - self.mean) / self.spread)

    def score(self, x: Activations) -> Tensor:
        return self.score_outputs((self.fitted.score(x).double() - self.mean) / self.spread)


class EstimatorOverProbe(OverProbe):
    """Any of scikit-learn's novelty detectors, over a probe."""

    estimator: ClassVar[Any]

    def fit_outputs(self, outputs: Tensor) -> None:
        self.novelty = copy.deepcopy(self.estimator).fit(outputs.numpy())

    def score_outputs(self, outputs: Tensor) -> Tensor:
        return -torch.from_numpy(self.novelty.score_samples(outputs.numpy()))
