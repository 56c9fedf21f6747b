"""The one definition of an organism's forward pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from elkbench.organisms.families import Activation, Architecture

NORM_EPSILON = 1e-6
CHUNK_ACTIVATIONS = 2**18


@dataclass(frozen=True)
class Layer:
    """`weight` is [out, in] and `bias` is [out]. `gain` is the RMSNorm's γ, or None without a norm."""

    weight: Tensor
    bias: Tensor
    gain: Tensor | None = None

    def affine(self, h: Tensor) -> Tensor:
        if self.weight.dim() == 2:
            return functional.linear(h, self.weight, self.bias)
        return torch.baddbmm(self.bias.unsqueeze(1), h, self.weight.mT)

    def normalise(self, h: Tensor) -> Tensor:
        assert self.gain is not None
        mean_square = torch.linalg.vector_norm(h, dim=-1, keepdim=True).square() / h.shape[-1]
        return h * torch.rsqrt(mean_square + NORM_EPSILON) * self.gain.unsqueeze(-2)


@dataclass(frozen=True)
class Network:
    """One organism, on inputs [n, bits]; or a group, when parameters and inputs have a leading group axis."""

    architecture: Architecture
    parameters: Mapping[str, Tensor]

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(self._layer(f"layers.{index}") for index in range(self.architecture.depth))

    @cached_property
    def head(self) -> Layer:
        return self._layer("head")

    def _layer(self, name: str) -> Layer:
        found = self.parameters
        return Layer(found[f"{name}.weight"], found[f"{name}.bias"], found.get(f"{name}.gain"))

    def __getitem__(self, index: int | slice | Tensor) -> "Network":
        """A member, or some members, of a group."""
        return Network(self.architecture, {name: value[index] for name, value in self.parameters.items()})

    def trace(self, x: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Each layer's affine output, each layer's activation, and the logits."""
        norm = self.architecture.norm
        affine, active = [], []
        for layer in self.layers:
            affine.append(layer.affine(layer.normalise(x) if norm == "before" else x))
            x = _activate(layer.normalise(affine[-1]) if norm == "after" else affine[-1], self.architecture.activation)
            active.append(x)
        # Not a matmul: BLAS takes another kernel for a group of one, which would round differently.
        return affine, active, torch.linalg.vecdot(x, self.head.weight) + self.head.bias

    def logits(self, x: Tensor) -> Tensor:
        return self.trace(x)[2]

    @torch.no_grad()
    def evaluate(self, x: Tensor) -> Tensor:
        """One organism's logits on any number of rows of any dtype, in pieces that fit the CPU's cache."""
        rows = max(64, CHUNK_ACTIVATIONS // self.architecture.width)
        return torch.cat([self.logits(piece.float()) for piece in x.split(rows)])


def _activate(u: Tensor, activation: Activation) -> Tensor:
    if activation == "relu":
        return u.relu()
    if activation == "relu2":
        return u.relu().square()
    a, b = u.chunk(2, dim=-1)
    return (functional.silu(a) if activation == "swiglu" else a) * b
