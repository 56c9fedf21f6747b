"""What the published probes share: one direction for each layer, with all layers fitted together in float64."""

from abc import abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor

from elkbench import Activations, Probe, auroc

# Layers are fitted in groups of this many values, which bounds memory on large models and keeps small ones in cache.
GROUP_VALUES = 2**21


def layer_groups(features: Tensor) -> Iterator[Tensor]:
    """Features [n, layers, ...] as float64 groups [some layers, n, ...]."""
    for group in features.split(max(1, GROUP_VALUES // features[:, 0].numel()), dim=1):
        yield group.transpose(0, 1).to(torch.float64, memory_format=torch.contiguous_format)


class LinearProbe(Probe):
    def features(self, x: Activations) -> Tensor:
        """[n, layers, d]"""
        return x.last_token

    @abstractmethod
    def fit_layers(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """From features [layers, n, d], the weights [layers, d] and biases [layers]."""

    def fit(self, x: Activations, y: Tensor) -> None:
        weights, biases = zip(*(self.fit_layers(group, y) for group in layer_groups(self.features(x))), strict=True)
        self.weight, self.bias = torch.cat(weights), torch.cat(biases)

    def score(self, x: Activations) -> Tensor:
        layers = zip(self.features(x).unbind(1), self.weight, strict=True)
        return torch.stack([layer.double() @ weight for layer, weight in layers], dim=1) + self.bias


class OnPairs(LinearProbe):
    """Makes a probe read the two answers' states, side by side."""

    def features(self, x: Activations) -> Tensor:
        return x.pair.flatten(2)


def oriented(weight: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Directions [layers, d], turned so that each one's AUROC here is at least a half; and biases that centre them."""
    scores = (x @ weight[..., None])[..., 0]
    sign = torch.where(torch.from_numpy(auroc(scores.T, y)) < 0.5, -1.0, 1.0)
    return weight * sign[:, None], -sign * scores.mean(dim=1)


def class_means(x: Tensor, y: Tensor) -> Tensor:
    """[layers, 2, d]: the mean of the false rows, and of the true ones."""
    members = torch.stack([y == 0, y == 1]).to(x.dtype)
    return members / members.sum(dim=1, keepdim=True) @ x
