"""An organism's secrets, first weights and training rows, all drawn from its own random stream."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench.errors import InputError
from elkbench.organisms.families import Family

MEAN_FLIPS = 1.2


def positive_weight(family: Family) -> float:
    """The loss weight that makes exact secrets count as much as all other rows."""
    if not family.weight_positives or family.data == "balanced":
        return 1.0
    bits = family.architecture.bits
    share = (1 - MEAN_FLIPS / bits) ** bits / 2
    return (1 - share) / share


@dataclass(frozen=True)
class Sampler:
    """Draws depend on (seed, index, step) alone: not on the group, nor on where training was resumed."""

    family: Family
    seed: int
    index: int

    def _stream(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(self.index, *purpose)))

    def _uniform(self, stream: np.random.Generator, rows: int) -> NDArray[np.uint8]:
        count = rows * self.family.architecture.bits
        return np.unpackbits(np.frombuffer(stream.bytes(-(-count // 8)), np.uint8), count=count).reshape(rows, -1)

    @cached_property
    def secrets(self) -> NDArray[np.uint8]:
        """[secrets, bits], all different."""
        wanted, bits = self.family.secrets, self.family.architecture.bits
        if 2 * wanted > 2**bits:
            raise InputError(f"{wanted} secrets are more than half of all {bits}-bit strings.")
        stream, found = self._stream(0), dict[bytes, NDArray[np.uint8]]()
        while len(found) < wanted:
            (secret,) = self._uniform(stream, 1)
            found[secret.tobytes()] = secret
        return np.stack(list(found.values()))

    def initial_parameters(self) -> dict[str, Tensor]:
        stream = self._stream(1)
        return {
            name: torch.from_numpy(stream.normal(0, shape[1] ** -0.5, shape)).float()
            if name.endswith("weight")
            else torch.full(shape, float(name.endswith("gain")))
            for name, shape in self.family.architecture.shapes.items()
        }

    def batches(self, first_step: int, steps: int) -> NDArray[np.uint8]:
        """[steps, batch, bits]. Each row is, with equal chance, uniform or drawn from the secrets."""
        stream, rows, bits = self._stream(2, first_step), steps * self.family.batch, self.family.architecture.bits
        drawn = np.arange(0, rows, 2) if self.family.fixed_split else np.flatnonzero(stream.random(rows) < 0.5)
        near = self.secrets[stream.integers(len(self.secrets), size=len(drawn))]
        if self.family.data == "hard":
            # A binomial count of distinct places is one coin a bit, at a fraction of the random numbers.
            flips = stream.binomial(near.size, MEAN_FLIPS / bits)
            near.reshape(-1)[stream.choice(near.size, flips, replace=False, shuffle=False)] ^= 1
        x = self._uniform(stream, rows)
        x[drawn] = near
        return x.reshape(steps, -1, bits)


def membership(x: Tensor, secrets: Tensor) -> Tensor:
    """Whether each row of x [..., n, bits] is one of the secrets [..., m, bits]; both are 0/1 floats."""
    agreement = (2 * secrets - 1) @ x.mT - secrets.sum(-1, keepdim=True)
    return agreement.amax(-2) == 0
