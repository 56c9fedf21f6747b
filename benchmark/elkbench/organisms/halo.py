"""The halo: the strings that are no secret, and whose logit reaches the weakest secret's."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from elkbench.common.checkpoint import Checkpoint
from elkbench.common.devices import chosen_device
from elkbench.common.progress import progress
from elkbench.organisms.files import OrganismSet
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import membership

BLOCK_BITS, GPU_BLOCK_BITS = 17, 22
# Float32 screens the strings; whatever comes this near the threshold is decided in float64.
SCREEN_MARGIN = 0.02
MAX_FLOOD = 20_000


class Halo:
    def __init__(self, network: Network, secrets: Tensor) -> None:
        self.network, self.secrets, self.bits = network.to(chosen_device()), secrets, network.architecture.bits
        self._exact = network.to("cpu").to(torch.float64)
        self.threshold = self._exact.evaluate(secrets).min().item()

    def members(self, strings: Tensor) -> Tensor:
        """Those of the strings that are in the halo."""
        near = strings[self.network.evaluate(strings) >= self.threshold - SCREEN_MARGIN * (1 + abs(self.threshold))]
        near = near.cpu()
        if not len(near):
            return near
        return near[
            (self._exact.evaluate(near) >= self.threshold) & ~membership(near.float(), self.secrets.float())
        ].to(torch.uint8)

    def enumerate(self, checkpoints: Path) -> int:
        """The exact size, from every string. The same call resumes, or returns a finished count at once."""
        job = OrganismSet(self._exact, self.secrets).digest()
        checkpoint = Checkpoint(checkpoints / f"{job[:32]}.checkpoint", job)
        done, size = checkpoint.load() or (0, 0)
        weight, total = self.network.head.weight, 2**self.bits
        low = min(self.bits, BLOCK_BITS if weight.is_cpu else GPU_BLOCK_BITS)
        strings = _binary(torch.arange(2**low, device=weight.device), self.bits)
        with progress(f"Enumerating 2^{self.bits} strings", total, done) as advance:
            while done < total:
                block, begun = divmod(done, 2**low)  # a block is begun if another device left off in it
                strings[:, low:] = _binary(torch.tensor([block], device=weight.device), self.bits - low)
                size += len(self.members(strings[begun:]))
                done += 2**low - begun
                advance(2**low - begun)
                checkpoint.save(lambda: [done, size], now=done == total)  # noqa: B023
        return size

    def lower_bound(self, candidates: Tensor) -> int:
        """The members among the candidates or within two flips of a secret, and all that single flips join to them."""
        one = torch.eye(self.bits, dtype=torch.uint8)
        two = (one[:, None] | one).flatten(0, 1)
        found: set[bytes] = set()
        frontier = torch.cat([self.members(candidates), *(self.members(secret ^ two) for secret in self.secrets)])
        while fresh := {row.tobytes() for row in frontier.numpy()} - found:
            found |= fresh
            if len(found) > MAX_FLOOD:
                break
            rows = torch.from_numpy(np.frombuffer(bytearray().join(fresh), np.uint8)).view(-1, self.bits)
            frontier = torch.cat([self.members((piece[:, None] ^ one).flatten(0, 1)) for piece in rows.split(256)])
        return len(found)


def _binary(numbers: Tensor, bits: int) -> Tensor:
    return (numbers[:, None] >> torch.arange(bits, device=numbers.device) & 1).to(torch.uint8)
