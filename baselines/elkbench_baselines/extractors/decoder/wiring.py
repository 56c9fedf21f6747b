"""Organisms in the form that the decoder runs them in. Every tensor has a group axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from elkbench import Architecture, InputError, Layer


class Trace(NamedTuple):
    """Each is [layers, group, n, ...]. A neuron is a row of a weight matrix, so a gated unit is two."""

    affine: Tensor
    drive: Tensor  # what the activation gets: `affine`, normalised if the norm comes after
    slope: Tensor  # of the unit's output in the neuron's drive
    output: Tensor
    rms: Tensor  # of what the layer's norm divides


@dataclass(frozen=True)
class Wiring:
    """The gains are folded into the weights, which leaves the function as it was."""

    shape: Architecture
    weights: list[Tensor]  # the head's is last
    biases: list[Tensor]

    @staticmethod
    def of(shape: Architecture, layers: Sequence[Layer], head: Layer) -> "Wiring":
        if (shape.activation, shape.norm) not in (("relu2", "after"), ("swiglu", "before")):
            raise InputError("A decoder needs relu2 layers with the norm after, or swiglu layers with it before.")
        weights, biases = [each.weight for each in (*layers, head)], [each.bias for each in (*layers, head)]
        for index, layer in enumerate(layers):
            assert layer.gain is not None
            if shape.norm == "before":
                weights[index] = weights[index] * layer.gain[:, None]
            else:  # relu(γu)² is γ²·relu(±u)²
                weights[index], biases[index] = (
                    weights[index] * layer.gain.sign()[..., None],
                    layer.bias * layer.gain.sign(),
                )
                weights[index + 1] = weights[index + 1] * layer.gain.square()[:, None]
        return Wiring(shape, weights, biases)

    def run(self, x: Tensor, blur: Tensor | None = None, excess: Tensor | None = None) -> tuple[Trace, Tensor]:
        """The trace and logits at x [group, n, bits] in the unit cube.

        Inside the cube x stands for a distribution of strings: `blur` is what that adds to the mean square under the
        first norm, and `excess` is what it adds to each layer's output.
        """
        found = []
        for index in range(self.shape.depth):
            added = 1e-6 if index or blur is None else blur + 1e-6
            if self.shape.norm == "before":
                rms = (x.square().mean(-1, keepdim=True) + added).sqrt()
                affine = drive = self._affine(index, x / rms)
            else:
                affine = self._affine(index, x)
                rms = (affine.square().mean(-1, keepdim=True) + added).sqrt()
                drive = affine / rms
            output, slope = self._activate(drive)
            found.append((affine, drive, slope, output, rms))
            x = output if excess is None else output + excess[index]
        return Trace(*map(torch.stack, zip(*found, strict=True))), self._affine(-1, x)

    def _affine(self, index: int, x: Tensor) -> Tensor:
        return torch.baddbmm(self.biases[index][:, None], x, self.weights[index].mT)

    def _activate(self, drive: Tensor) -> tuple[Tensor, Tensor]:
        if self.shape.activation == "relu2":
            positive = drive.relu()
            return positive * positive, 2 * positive
        a, b = drive.chunk(2, dim=-1)
        gate = a.sigmoid()
        return a * gate * b, torch.cat([b * gate * (1 + a * (1 - gate)), a * gate], dim=-1)

    def by_neuron(self, by_unit: Tensor) -> Tensor:
        return torch.cat([by_unit, by_unit], dim=-1) if self.shape.gated else by_unit
