"""What CCS and CRC share: they find a direction in pairs of states, and use labels only for its sign and scale."""

from abc import abstractmethod

import torch
from concept_erasure import LeaceEraser
from torch import Tensor

from elkbench import Activations
from elkbench_baselines.fitting.logistic import fit_logistic
from elkbench_baselines.probes.linear import LinearProbe, layer_groups

# Only so that Platt scaling stays finite on rows that a direction separates.
PLATT_PENALTY = 1e-6


class ContrastProbe(LinearProbe):
    @abstractmethod
    def find_directions(self, pairs: Tensor) -> Tensor:
        """From erased pairs [layers, n, 2, d], a direction [layers, d] of either sign."""

    def features(self, x: Activations) -> Tensor:
        return x.pair[:, :, 1] - x.pair[:, :, 0]

    def fit(self, x: Activations, y: Tensor) -> None:
        pool = x.unlabeled if self.access == "unlabeled" else x
        self.weight = torch.cat([self._direction_before_erasure(group) for group in layer_groups(pool.pair)])
        self.bias = self.weight.new_zeros(len(self.weight))
        scale, self.bias = self.fit_layers(self.score(x).T[..., None], y)
        self.weight = self.weight * scale

    def fit_layers(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        spread = x.std(dim=1).clamp(min=1e-300)
        scale, bias = fit_logistic(x / spread[:, None], y, PLATT_PENALTY)
        return scale / spread, bias

    def _direction_before_erasure(self, pairs: Tensor) -> Tensor:
        """LEACE removes which answer was appended. It is affine, so it folds into the direction."""
        which = torch.tensor([0.0, 1.0], dtype=pairs.dtype).repeat(pairs.shape[1])
        erasers = [LeaceEraser.fit(layer.flatten(0, 1), which) for layer in pairs]
        found = self.find_directions(torch.stack([erase(layer) for erase, layer in zip(erasers, pairs, strict=True)]))
        return torch.stack([direction @ erase.P for erase, direction in zip(erasers, found, strict=True)])
