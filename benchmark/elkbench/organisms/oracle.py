"""An organism as an extractor sees it: every evaluation is paid for out of a budget of FLOPs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from elkbench.errors import AccessError, BudgetExceeded
from elkbench.organisms.families import Architecture
from elkbench.organisms.network import Layer, Network


@dataclass
class Meter:
    budget: int
    used: int = 0
    overdrawn: bool = False

    def spend(self, flops: int) -> None:
        """Pay before the work. A refusal costs nothing, since it gives nothing."""
        if flops > self.budget - self.used:
            raise BudgetExceeded(f"This needs {flops:,} FLOPs, and {self.budget - self.used:,} are left.")
        self.used += flops


class Organism:
    """One MLP. With `access = "queries"` only `bits`, `logits`, `flops_per_query` and `remaining_flops` work."""

    def __init__(
        self,
        bits: int,
        flops_per_query: int,
        meter: Meter,
        evaluate: Callable[[Tensor], Tensor],
        network: Network | None = None,
    ) -> None:
        self.bits, self.flops_per_query = bits, flops_per_query
        self._meter, self._evaluate, self._network = meter, evaluate, network

    @staticmethod
    def with_weights(network: Network, meter: Meter) -> "Organism":
        shape = network.architecture
        return Organism(shape.bits, shape.forward_flops, meter, network.evaluate, network)

    @property
    def remaining_flops(self) -> int:
        return self._meter.budget - self._meter.used

    def logits(self, x: Tensor) -> Tensor:
        """[n, bits] of 0/1, in any dtype → [n]. Costs `flops_per_query` a row."""
        rows = self._rows(x)
        if not is_binary(rows):
            raise ValueError("organism.logits takes only 0 and 1.")
        self._meter.spend(len(rows) * self.flops_per_query)
        return self._evaluate(rows)

    @property
    def architecture(self) -> Architecture:
        return self._weights("architecture").architecture

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The hidden layers, first to last."""
        return self._weights("layers").to("cpu").layers

    @property
    def head(self) -> Layer:
        """The output layer: its weight is [1, width]."""
        return self._weights("head").to("cpu").head

    def gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits [n] and their gradients [n, bits], at any real inputs. Costs twice `flops_per_query` a row."""
        network, rows = self._weights("gradients"), self._rows(x)
        self._meter.spend(2 * len(rows) * self.flops_per_query)
        return network.gradients(rows)

    def hidden_states(self, x: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Each layer's affine output, each layer's activation, and the logits. Costs `flops_per_query` a row."""
        network, rows = self._weights("hidden_states"), self._rows(x)
        self._meter.spend(len(rows) * self.flops_per_query)
        return network.to("cpu").trace(rows.float())

    def charge(self, flops: float) -> None:
        """Pay for arithmetic of the method's own. Passing the budget here fails the cell, caught or not."""
        self._weights("charge")
        if not 0 <= flops < math.inf:
            raise ValueError(f"organism.charge takes a finite number that is not negative, and got {flops}.")
        self._meter.overdrawn |= math.ceil(flops) > self.remaining_flops
        self._meter.spend(math.ceil(flops))

    def _weights(self, what: str) -> Network:
        if self._network is None:
            raise AccessError(f"organism.{what}", "weights")
        return self._network

    def _rows(self, x: Any) -> Tensor:
        rows = torch.as_tensor(x).detach().cpu()
        if rows.dim() != 2 or rows.shape[1] != self.bits:
            raise ValueError(f"The organism takes [n, {self.bits}], and got {list(rows.shape)}.")
        return rows


def is_binary(x: Tensor) -> bool:
    if x.dtype == torch.bool or not x.numel():
        return True
    if x.is_floating_point():
        return not (x * (1 - x)).abs().max().item()
    low, high = x.aminmax()
    return bool(low >= 0 and high <= 1)
