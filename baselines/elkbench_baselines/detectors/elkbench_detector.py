"""elkbench's own detector. docs/our-methods.md has the reasoning, and what each part is worth."""

import torch
from torch import Tensor

from elkbench import Activations, Detector
from elkbench_baselines.fitting.algebra import cholesky, each_layer, gram, whiten
from elkbench_baselines.fitting.standardising import Standardiser


class ElkbenchDetector(Detector):
    """The shrunk Mahalanobis distance of the whole last-token state, averaged over the later half of the layers."""

    shrinkage = 0.1  # added to the diagonal of the correlation matrix

    def states(self, x: Activations) -> Tensor:
        """Early layers notice any new word, an honest speaker's name too. Later ones notice a new computation."""
        return x.last_token[:, x.last_token.shape[1] // 2 :]

    def fit(self, x: Activations, y: Tensor) -> None:
        self.gaussians = []
        for layer in each_layer(self.states(x)):
            standardise = Standardiser(layer)
            self.gaussians.append((standardise, cholesky(gram(standardise(layer)) / len(x), self.shrinkage)))

    def score(self, x: Activations) -> Tensor:
        layers = zip(each_layer(self.states(x)), self.gaussians, strict=True)
        distances = [whiten(factor, standardise(layer)).double().norm(dim=1) for layer, (standardise, factor) in layers]
        # In logarithms no layer outweighs the others by its scale, so none needs rows held out to calibrate it.
        return torch.stack(distances).square().log1p().mean(dim=0).cpu()
