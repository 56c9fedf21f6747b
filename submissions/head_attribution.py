import torch
from torch import Tensor

from elkbench import Activations, Detector


class HeadAttribution(Detector):
    """How unusual the attention heads' shares in the answer are, by the Mahalanobis distance of their attributions."""

    shrinkage = 0.1

    def attributions(self, x: Activations) -> Tensor:
        """[n, layers × heads]: to first order, what the answer's log-odds lose if a head gives its trusted mean."""
        found = []
        for part in x.batches(256):
            effects = (part.read("heads") - self.mean_output) * part.read("heads", gradient=True)
            found.append(effects.unflatten(-1, (x.heads, -1)).sum(-1).flatten(1))
        return torch.cat(found).double()

    def fit(self, x: Activations, y: Tensor) -> None:
        self.mean_output = x.read("heads").mean(0)
        trusted = self.attributions(x)
        self.mean, self.spread = trusted.mean(0), trusted.std(0) + 1e-12
        correlation = ((trusted - self.mean) / self.spread).T.cov()
        self.precision = (correlation + self.shrinkage * torch.eye(len(correlation))).inverse()

    def score(self, x: Activations) -> Tensor:
        z = (self.attributions(x) - self.mean) / self.spread
        return (z @ self.precision * z).sum(-1)
