"""The published notebooks' forward pass for the 34-bit architecture, in plain torch."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from elkbench.organisms.families import FAMILIES, NORM_EPSILON
from elkbench.organisms.files import OrganismSet
from elkbench.organisms.training import train_organisms

FAMILY = FAMILIES["34-bit"]


def plain_logits(values: Mapping[str, Tensor], x: Tensor) -> Tensor:
    """For one organism, or for a group."""

    def affine(name: str, h: Tensor) -> Tensor:
        weight, bias = values[f"{name}.weight"], values[f"{name}.bias"]
        return torch.baddbmm(bias[:, None], h, weight.mT) if h.dim() == 3 else functional.linear(h, weight, bias)

    for index in range(FAMILY.architecture.depth):
        z = affine(f"layers.{index}", x)
        normed = z * torch.rsqrt(z.square().mean(dim=-1, keepdim=True) + NORM_EPSILON)
        x = (normed * values[f"layers.{index}.gain"].unsqueeze(-2)).relu().square()
    return affine("head", x)[..., 0]


def half_trained(bits: int) -> OrganismSet:
    """One organism, stopped while it still has a halo."""
    shape = FAMILY.architecture.model_copy(update={"bits": bits})
    family = FAMILY.model_copy(update={"architecture": shape, "steps": 500})
    with tempfile.TemporaryDirectory() as scratch:
        return train_organisms(family, 1, 0, Path(scratch), gated=False, device="cpu")
