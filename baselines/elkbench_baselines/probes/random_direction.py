import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.probes.linear import LinearProbe, oriented


class RandomDirection(LinearProbe):
    """One random direction a layer, with only its sign fitted."""

    name = "random"

    def fit_layers(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return oriented(functional.normalize(torch.randn_like(x[:, 0]), dim=-1), x, y)
