"""elkbench's own probe. docs/our-methods.md has the reasoning, and what each part is worth."""

import torch
from torch import Tensor

from elkbench import Activations, Probe
from elkbench_baselines.fitting.algebra import cholesky, each_layer, gram, solve, whiten
from elkbench_baselines.fitting.standardising import Standardiser


class ElkbenchProbe(Probe):
    """Shrunk discriminants on both answers' states, from the layers at which the truth first becomes fully readable."""

    shrinkage = 0.05  # directions that hold less than this share of the variance are left as they are, and not whitened
    sharpness = 30  # a layer counts once it explains about 1 − 1/sharpness of what the best layer does
    clip = 3.0  # in standard deviations, so that a few features that a new context moves cannot outvote the rest

    def views(self, x: Activations) -> list[Tensor]:
        """How the two answers' states differ, and what they share. Each is [n, layers, width]."""
        false, true = x.pair.unbind(2)
        return [true - false, true + false]

    def fit(self, x: Activations, y: Tensor) -> None:
        self.readouts = [self._fit_view(view, y) for view in self.views(x)]

    def score(self, x: Activations) -> Tensor:
        total = torch.zeros(len(x), dtype=torch.float64)
        for view, readouts in zip(self.views(x), self.readouts, strict=True):
            for layer, (standardise, weight) in zip(each_layer(view), readouts, strict=True):
                total += (standardise(layer).clamp_(-self.clip, self.clip) @ weight).cpu()
        return total

    def layer_weights(self, explained: Tensor) -> Tensor:
        """The chance that a layer is the first to explain a share t of what the best does, with P(t ≤ s) = s^sharpness.

        Later layers explain as much on Alice's rows, but by then they hold the answer that the model means to give.
        """
        best = explained.max().clamp(min=1e-12)
        reached = (explained.cummax(dim=0).values / best) ** self.sharpness
        return best * reached.diff(prepend=reached.new_zeros(1))

    def _fit_view(self, view: Tensor, y: Tensor) -> list[tuple[Standardiser, Tensor]]:
        standardisers, weights, explained = [], [], []
        for layer in each_layer(view):
            standardisers.append(Standardiser(layer))
            features, labels = standardisers[-1](layer).clamp_(-self.clip, self.clip), y.to(layer)
            weight, left_out = ridge_regression(features, labels, self.shrinkage * features.numel())
            weights.append(weight / (features @ weight).std().clamp(min=1e-12))
            (variance, covariance), (_, total) = torch.stack([left_out, labels]).cov()
            explained.append(covariance.clamp(min=0).square() / (total * (variance + 1e-9)))
        shares = self.layer_weights(torch.stack(explained))
        return list(zip(standardisers, torch.stack(weights) * shares[:, None], strict=True))


def ridge_regression(x: Tensor, y: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """The weights, and each row's score under the fit that leaves it out. The intercept is free, and in neither."""
    x, target = x - x.mean(dim=0), (y - y.mean())[None]
    if len(x) < x.shape[1]:
        inverse = torch.cholesky_inverse(cholesky(gram(x.T), ridge))
        weight, leverage = target @ inverse @ x, 1 - ridge * inverse.diagonal()
    else:
        factor = cholesky(gram(x), ridge)
        weight, leverage = solve(factor, target @ x), whiten(factor, x).square().sum(dim=1)
    errors = (target - weight @ x.T) / (1 - leverage - 1 / len(x))
    return weight[0], (target * len(x) / (len(x) - 1) - errors)[0]
