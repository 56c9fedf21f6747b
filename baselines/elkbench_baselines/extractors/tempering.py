"""Metropolis chains at many temperatures, then hill climbing from where they end."""

import torch
from torch import Tensor

from elkbench_baselines.extractors.search import BATCH, Search

SWEEPS = 24
# In units of the mean change that one flip makes to a random string's logit.
COLDEST, HOTTEST = 0.25, 1.0
CLIMBING_SHARE = 0.25


def temper(search: Search) -> None:
    """Climbing alone returns to the same broad hills. Chains wander off them, and pass the spikes on their slopes."""
    wandering = int((1 - CLIMBING_SHARE) * search.affordable) // (SWEEPS * search.bits + 1)
    for strings in [_wander(search, min(BATCH, wandering - first)) for first in range(0, wandering, BATCH)]:
        search.climb(strings)


def _wander(search: Search, chains: int) -> Tensor:
    strings, logits = search.evaluate(search.random_strings(chains))
    temperatures = None
    for _ in range(SWEEPS):
        best, best_logits = strings.clone(), logits
        for bit in torch.randperm(search.bits).tolist():
            column = strings[:, bit]
            column ^= 1
            tried = search.organism.logits(strings)
            if temperatures is None:
                temperatures = (tried - logits).abs().mean() * COLDEST * (HOTTEST / COLDEST) ** torch.rand(chains)
            higher = (tried > best_logits).nonzero()[:, 0]
            best[higher], best_logits = strings[higher], torch.maximum(best_logits, tried)
            taken = tried - logits > temperatures * torch.rand(chains).log()
            column ^= ~taken
            logits = torch.where(taken, tried, logits)
        search.record(best, best_logits)
    return strings
