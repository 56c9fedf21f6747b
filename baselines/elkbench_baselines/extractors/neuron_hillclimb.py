import torch
from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.neuron import threshold_strings
from elkbench_baselines.extractors.search import Search


def climb_from_neurons(search: Search) -> None:
    seeds, logits = search.evaluate(threshold_strings(search.organism))
    seeds, taken = seeds[logits.argsort(descending=True, stable=True)], 0

    def next_seeds(count: int) -> Tensor:
        nonlocal taken
        taken += count
        return seeds[torch.arange(taken - count, taken) % len(seeds)]  # a second climb sweeps in another order

    search.climb_and_escape(next_seeds)


class NeuronHillclimb(Extractor):
    """The neurons' strings, best first, as the starts of icm-2bit."""

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)
        climb_from_neurons(search)
        return search.best
