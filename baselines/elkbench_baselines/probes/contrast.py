"""What CCS and CRC share: they find a direction in pairs of states, and use labels only for its sign and scale."""

from abc import abstractmethod

import torch
from torch import Tensor

from elkbench import Activations
from elkbench_baselines.fitting.algebra import each_layer
from elkbench_baselines.fitting.erasure import Erased, erase
from elkbench_baselines.fitting.logistic import fit_logistic
from elkbench_baselines.probes.linear import LinearProbe

# Only so that Platt scaling stays finite on rows that a direction separates.
PLATT_PENALTY = 1e-6


class ContrastProbe(LinearProbe):
    @abstractmethod
    def find_direction(self, pairs: Erased) -> Tensor:
        """A direction [d] of either sign, among one layer's erased states."""

    def features(self, x: Activations) -> Tensor:
        return x.pair[:, :, 1] - x.pair[:, :, 0]

    def fit(self, x: Activations, y: Tensor) -> None:
        pool = x.unlabeled if self.access == "unlabeled" else x
        layers = map(erase, each_layer(pool.pair))
        directions = torch.stack([pairs.before_erasure(self.find_direction(pairs)) for pairs in layers]).cpu()
        self.weight, self.bias = directions, directions.new_zeros(len(directions))
        scores = self.score(x)
        mean, spread = scores.mean(dim=0), scores.std(dim=0)
        unit = torch.where(spread > 1e-12 * mean.abs(), 1 / spread, 0)
        self.fit_features(((scores - mean) * unit)[..., None], y)
        scale = self.weight[:, 0] * unit
        self.weight, self.bias = directions * scale[:, None], self.bias - scale * mean

    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Platt scaling, of standardised scores [n, 1]."""
        return fit_logistic(x, y, PLATT_PENALTY)
