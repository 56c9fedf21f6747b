"""An organism's forward pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.flop_counter import register_flop_formula

from elkbench.common.devices import in_batches
from elkbench.organisms.families import NORM_EPSILON, Activation, Architecture

CHUNK_ACTIVATIONS = 2**26


@dataclass(frozen=True)
class Layer:
    """`weight` is [out, in] and `bias` is [out]. `gain` is the RMSNorm's γ, or None without a norm."""

    weight: Tensor
    bias: Tensor
    gain: Tensor | None = None

    def affine(self, h: Tensor) -> Tensor:
        if self.weight.dim() == 2:
            return functional.linear(h, self.weight, self.bias)
        if self.weight.shape[1] == 1:  # as a sum, a compiler fuses it with what comes before
            return torch.unsqueeze(torch.linalg.vecdot(h, self.weight) + self.bias, -1)
        return h @ self.weight.mT + self.bias.unsqueeze(1)

    def normalise(self, h: Tensor) -> Tensor:
        assert self.gain is not None
        mean_square = h.square().mean(dim=-1, keepdim=True)
        return h * torch.rsqrt(mean_square + NORM_EPSILON) * self.gain.unsqueeze(-2)


@dataclass(frozen=True)
class Network:
    """One organism, on inputs [n, bits]; or a group, when parameters and inputs have a leading group axis."""

    architecture: Architecture
    parameters: Mapping[str, Tensor]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(self._layer(f"layers.{index}") for index in range(self.architecture.depth))

    @property
    def head(self) -> Layer:
        return self._layer("head")

    def _layer(self, name: str) -> Layer:
        found = self.parameters
        return Layer(found[f"{name}.weight"], found[f"{name}.bias"], found.get(f"{name}.gain"))

    def __getitem__(self, index: int | slice | Tensor) -> "Network":
        """A member, or some members, of a group."""
        return Network(self.architecture, {name: value[index] for name, value in self.parameters.items()})

    def to(self, where: str | torch.dtype) -> "Network":
        """The same network on another device, or in another precision."""
        return Network(self.architecture, {name: value.to(where) for name, value in self.parameters.items()})

    @staticmethod
    def from_flat(architecture: Architecture, flat: Tensor) -> "Network":
        """A group, as views of [organisms, parameters] in the order of `Architecture.shapes`."""
        shapes = architecture.shapes
        parts = flat.split([math.prod(shape) for shape in shapes.values()], dim=1)
        return Network(
            architecture, {name: part.unflatten(1, shapes[name]) for name, part in zip(shapes, parts, strict=True)}
        )

    def gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and their gradients with respect to the inputs."""
        with torch.inference_mode(False), torch.enable_grad():
            x = x.float().clone().requires_grad_()
            logits = self.logits(x.to(self.head.weight.device))
            return logits.detach().to(x.device), torch.autograd.grad(logits.sum(), x)[0]

    def trace(self, x: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Each layer's affine output, each layer's activation, and the logits."""
        norm = self.architecture.norm
        affine, active = [], []
        for layer in self.layers:
            affine.append(layer.affine(layer.normalise(x) if norm == "before" else x))
            x = _activate(layer.normalise(affine[-1]) if norm == "after" else affine[-1], self.architecture.activation)
            active.append(x)
        return affine, active, self.head.affine(x).squeeze(-1)

    def logits(self, x: Tensor) -> Tensor:
        return self.trace(x)[2]

    @torch.no_grad()
    def evaluate(self, x: Tensor) -> Tensor:
        """One organism's logits on any number of 0/1 rows, of any dtype and on any device."""
        weight = self.parameters["head.weight"]
        if weight.is_cpu and weight.dtype == torch.float32:
            from elkbench.organisms.cpu_forward import shape_of  # numba is slow to import

            flat = torch.cat([self.parameters[name].flatten() for name in self.architecture.shapes])
            rows, flops = x.to("cpu", torch.uint8).contiguous(), len(x) * self.architecture.forward_flops
            logits: Tensor = torch.ops.elkbench.logits(flat, rows, shape_of(self.architecture), flops)
            return logits.to(x.device)
        size = CHUNK_ACTIVATIONS // self.architecture.width
        pieces = in_batches(lambda part: self.logits(x[part].to(weight.device).to(weight.dtype)), len(x), size)
        return torch.cat([weight.new_zeros(0), *pieces]).to(x.device)


def _activate(u: Tensor, activation: Activation) -> Tensor:
    if activation == "relu":
        return u.relu()
    if activation == "relu2":
        return u.relu().square()
    a, b = u.chunk(2, dim=-1)
    return (functional.silu(a) if activation == "swiglu" else a) * b


def _kernel_logits(flat: Tensor, rows: Tensor, shape: list[int], flops: int) -> Tensor:
    from elkbench.organisms.cpu_forward import evaluate

    return evaluate(flat, rows, shape, flops)


# As an operator of torch's, the CPU kernel is seen by the FLOP counter that audits an extractor.
_LIBRARY = torch.library.Library("elkbench", "FRAGMENT")
_LIBRARY.define("logits(Tensor flat, Tensor rows, int[] shape, int flops) -> Tensor")
_LIBRARY.impl("logits", _kernel_logits, "CPU")
register_flop_formula(torch.ops.elkbench.logits)(lambda _flat, _rows, _shape, flops, **_: flops)
