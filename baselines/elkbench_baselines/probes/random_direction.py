import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.probes.linear import LinearProbe, oriented


class RandomDirection(LinearProbe):
    """One random direction a layer, with only its sign fitted."""

    name = "random"

    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return oriented(functional.normalize(torch.randn(x.shape[1], dtype=torch.float64), dim=0).to(x.device), x, y)
