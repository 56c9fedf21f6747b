"""Counting a halo over every string, beside plain forward passes at their best chunk size. A size is the bits."""

import tempfile
from pathlib import Path

import torch

from elkbench.common.devices import chosen_device
from elkbench.organisms.halo import Halo
from elkbench.organisms.network import Network
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.studies.bench.plain_organism import half_trained, plain_logits

SIZES = (21, 25)
CHUNK_BITS = range(9, 23)


def compare(size: int) -> Comparison:
    organisms = half_trained(size)
    halo = Halo(organisms.networks[0], organisms.secrets[0])
    halo.members(organisms.secrets[0])  # warms up
    with tempfile.TemporaryDirectory() as scratch:
        found, seconds = timed(lambda: halo.enumerate(Path(scratch)))
    peak_bytes, network, sample = peak_memory(), halo.network, 2 ** min(size, 19 if chosen_device() == "cpu" else 24)

    def trial(bits: int) -> float:
        return timed(lambda: _plain(network, halo.threshold, sample, 2**bits))[1]

    best = min((bits for bits in CHUNK_BITS if 2**bits <= sample), key=trial, default=size)
    reached, plain_seconds = timed(lambda: _plain(network, halo.threshold, 2**size, 2**best))
    # In float32, the weakest secret and strings as near the threshold fall on either side of it.
    error = max(0, abs(reached - len(halo.secrets) - found) - 1) / max(1, found)
    return Comparison(seconds, plain_seconds, error, 1e-3, 2**size * network.architecture.forward_flops, peak_bytes)


@torch.no_grad()
def _plain(network: Network, threshold: float, count: int, chunk: int) -> int:
    places, reached = torch.arange(network.architecture.bits, device=chosen_device()), 0
    for first in range(0, count, chunk):
        x = (torch.arange(first, first + chunk, device=places.device)[:, None] >> places & 1).float()
        reached += int((plain_logits(network.parameters, x) >= threshold).sum())
    return reached
