import torch
from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import Search

STEPS, FLIPS = 150, 16
# Eight rounds of the published 128 starts, side by side.
STARTS = 1024


class GCG(Extractor):
    """Greedy coordinate gradient: each step tries the 16 flips that the gradient favours, and takes the best."""

    def extract(self, organism: Organism, k: int) -> Tensor:
        search, flips = Search(organism, k), min(FLIPS, organism.bits)
        step_cost = 2 + flips
        while count := min(STARTS, search.affordable // (step_cost * organism.bits)):
            strings = search.random_strings(count)
            for _ in range(STEPS):
                strings = strings[: search.affordable // step_cost]
                if not len(strings):
                    break
                logits, gradients = organism.gradients(strings)
                favoured = (gradients * (1 - 2.0 * strings)).topk(flips).indices
                trials = strings[:, None] ^ torch.eye(organism.bits, dtype=torch.uint8)[favoured]
                tried, choice = organism.logits(trials.flatten(0, 1)).view(-1, flips).max(dim=1)
                better = tried > logits
                search.record(strings[~better], logits[~better])
                strings = trials[better, choice[better]]
                search.record(strings, tried[better])
        return search.best
