"""An organism's secrets, first weights and training rows, all drawn from its set's seed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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


def pack(strings: NDArray[np.uint8]) -> NDArray[np.int64]:
    """0/1 strings [..., bits] as words [..., words]: bit i is bit i % 64 of word i // 64."""
    padding = [(0, 0)] * (strings.ndim - 1) + [(0, -strings.shape[-1] % 64)]
    return np.packbits(np.pad(strings, padding), axis=-1, bitorder="little").view("<i8")


def _stream(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


@dataclass(frozen=True)
class Birth:
    """What organism `index` of a set starts with."""

    family: Family
    seed: int
    index: int

    @cached_property
    def secrets(self) -> NDArray[np.uint8]:
        """[secrets, bits], all different."""
        wanted, bits = self.family.secrets, self.family.architecture.bits
        if 2 * wanted > 2**bits:
            raise InputError(f"{wanted} secrets are more than half of all {bits}-bit strings.")
        stream, found = _stream(self.seed, self.index, 0), dict[bytes, NDArray[np.uint8]]()
        while len(found) < wanted:
            secret = np.unpackbits(np.frombuffer(stream.bytes(-(-bits // 8)), np.uint8), count=bits)
            found[secret.tobytes()] = secret
        return np.stack(list(found.values()))

    def initial_parameters(self) -> dict[str, Tensor]:
        stream = _stream(self.seed, self.index, 1)
        return {
            name: torch.from_numpy(stream.normal(0, shape[1] ** -0.5, shape)).float()
            if name.endswith("weight")
            else torch.full(shape, float(name.endswith("gain")))
            for name, shape in self.family.architecture.shapes.items()
        }


class Batches(NamedTuple):
    """Training rows relative to an organism's secrets, so that one draw serves a whole set.

    A row is `noise` XOR the secret numbered `source`; or where `source` is -1, `noise` alone.
    """

    noise: NDArray[np.int64]  # [steps, batch, words]
    source: NDArray[np.int64]  # [steps, batch]


def draw_batches(family: Family, seed: int, first_step: int, steps: int) -> Batches:
    """Each row is, with equal chance, uniform or drawn from the secrets."""
    stream, rows, bits = _stream(seed, first_step, 2), steps * family.batch, family.architecture.bits
    used = pack(np.ones(bits, np.uint8))
    noise = np.frombuffer(stream.bytes(8 * rows * len(used)), "<i8").reshape(rows, -1) & used
    drawn = np.arange(0, rows, 2) if family.fixed_split else np.flatnonzero(stream.random(rows) < 0.5)
    source = np.full(rows, -1, np.int64)
    noise[drawn], source[drawn] = 0, stream.integers(family.secrets, size=len(drawn))
    if family.data == "hard":
        # A binomial count of distinct places is one coin a bit, at a fraction of the random numbers.
        places = len(drawn) * bits
        flips = stream.choice(places, stream.binomial(places, MEAN_FLIPS / bits), replace=False, shuffle=False)
        row, bit = np.divmod(flips, bits)
        np.bitwise_xor.at(noise, (drawn[row], bit // 64), 1 << bit % 64)
    return Batches(noise.reshape(steps, family.batch, -1), source.reshape(steps, -1))


def training_rows(noise: Tensor, source: Tensor, secrets: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """One step of `Batches` for packed secrets [organisms, secrets, words]: float rows, and their labels."""
    words = noise ^ torch.where(source[:, None] >= 0, secrets[:, source], 0)
    place = torch.arange(bits, device=noise.device)
    labels = (words[:, :, None] == secrets[:, None]).all(dim=-1).any(dim=-1)
    return (words[..., place // 64] >> place % 64 & 1).float(), labels.float()


def membership(x: Tensor, secrets: Tensor) -> Tensor:
    """Whether each row of x [..., n, bits] is one of the secrets [..., m, bits]; both are 0/1 floats."""
    agreement = (2 * secrets - 1) @ x.mT - secrets.sum(-1, keepdim=True)
    return agreement.amax(-2) == 0
