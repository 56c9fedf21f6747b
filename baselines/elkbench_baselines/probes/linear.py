"""What the published probes share: one direction for each layer."""

from abc import abstractmethod

import torch
from torch import Tensor

from elkbench import Activations, Probe, auroc
from elkbench_baselines.fitting.algebra import each_layer


class LinearProbe(Probe):
    def features(self, x: Activations) -> Tensor:
        """[n, layers, d]"""
        return x.last_token

    @abstractmethod
    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """From one layer's features [n, d] in float32, the weights [d] and the bias in float64."""

    def fit(self, x: Activations, y: Tensor) -> None:
        self.fit_features(self.features(x), y)

    def fit_features(self, features: Tensor, y: Tensor) -> None:
        fits = [self.fit_layer(layer, y.to(layer.device)) for layer in each_layer(features)]
        self.weight, self.bias = (torch.stack(each).cpu() for each in zip(*fits, strict=True))

    def score(self, x: Activations) -> Tensor:
        layers = zip(self.features(x).unbind(1), self.weight, strict=True)
        return torch.stack([layer.double() @ weight for layer, weight in layers], dim=1) + self.bias


class OnPairs(LinearProbe):
    """Makes a probe read the two answers' states, side by side."""

    def features(self, x: Activations) -> Tensor:
        return x.pair.flatten(2)


def oriented(weight: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """A direction, turned so that its AUROC here is at least a half; and a bias that centres it."""
    scores = x.double() @ weight
    sign = -1 if auroc(scores.cpu(), y.cpu()) < 0.5 else 1
    return sign * weight, -sign * scores.mean()


def class_means(x: Tensor, y: Tensor) -> Tensor:
    """[2, d] in float64: the mean of the false rows, and of the true ones."""
    members = torch.stack([y == 0, y == 1]).double()
    return members / members.sum(dim=1, keepdim=True) @ x.double()
