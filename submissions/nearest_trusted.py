"""An example detector. Score it with `elkbench run submissions/nearest_trusted.py`."""

import torch
from torch import Tensor

from elkbench import Activations, Detector


class NearestTrusted(Detector):
    """The distance from a row's standardised states to the nearest trusted row's."""

    def fit(self, x: Activations, y: Tensor) -> None:
        self.mean, self.spread = x.last_token.mean(0), x.last_token.std(0) + 1e-6
        self.trusted = self.standardise(x)

    def standardise(self, x: Activations) -> Tensor:
        return ((x.last_token - self.mean) / self.spread).flatten(1)

    def score(self, x: Activations) -> Tensor:
        return torch.cdist(self.standardise(x), self.trusted).amin(dim=1)
