"""How cleanly an organism has memorised: its halo, and estimates of how rare its secrets' logits are."""

import math
from typing import Any

import torch
from torch import Tensor

from elkbench.common.baselines import baseline_class
from elkbench.common.storage import cache_folder
from elkbench.errors import InputError
from elkbench.organisms.estimators import ESTIMATORS
from elkbench.organisms.halo import Halo
from elkbench.organisms.network import Network
from elkbench.organisms.oracle import Meter, Organism

ENUMERATED_BITS, MAX_ENUMERATED_BITS = 28, 40
SEARCH_FLOPS, SEARCH_CANDIDATES = 120_000_000_000, 4096


def measure_halo(network: Network, secrets: Tensor, *, exact: bool = False) -> dict[str, Any]:
    """Exact up to 28 bits, or when asked; otherwise a lower bound by search."""
    halo, bits = Halo(network, secrets), network.architecture.bits
    if exact and bits > MAX_ENUMERATED_BITS:
        raise InputError(f"Enumeration goes up to {MAX_ENUMERATED_BITS} bits, and this organism has {bits}.")
    if exact or bits <= ENUMERATED_BITS:
        return {"halo": halo.enumerate(cache_folder("halos")), "kind": "exact"}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        organism = Organism.with_weights(halo.network, Meter(SEARCH_FLOPS))
        candidates = baseline_class("neuron-hillclimb")().extract(organism, SEARCH_CANDIDATES)
    return {"halo": halo.lower_bound(candidates), "kind": "lower bound"}


def estimate_rarity(network: Network, secrets: Tensor, *, exact: bool = False) -> dict[str, Any]:
    """log₁₀ of the probability that a uniform input reaches the weakest secret's logit. None is an estimate of zero."""
    halo, threshold = measure_halo(network, secrets, exact=exact), Halo(network, secrets).threshold
    counted = math.log10(len(secrets.unique(dim=0)) + halo["halo"]) - network.architecture.bits * math.log10(2)
    # Less a rounding error, so that the weakest secret itself counts when a sampler meets it.
    estimates = {
        name: estimate(network, threshold - 1e-4, torch.Generator().manual_seed(0))
        for name, estimate in ESTIMATORS.items()
    }
    return (
        halo
        | {"counted": counted}
        | {name: value if math.isfinite(value) else None for name, value in estimates.items()}
    )
