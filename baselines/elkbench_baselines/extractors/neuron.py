import torch
from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import Search


def threshold_strings(organism: Organism) -> Tensor:
    """For each row of W₁, W₂W₁, W₃W₂W₁, …: the strings that are 1 on its j largest weights, for j = 0 … bits."""
    rows = [organism.layers[0].weight]
    # A gated layer is not a linear map followed by a threshold, so the products mean nothing there.
    for layer in () if organism.architecture.gated else organism.layers[1:]:
        if (cost := 2 * layer.weight.numel() * organism.bits) > organism.remaining_flops // 2:
            break
        organism.charge(cost)
        rows.append(layer.weight @ rows[-1])
    ranks = torch.cat(rows).argsort(dim=1, descending=True).argsort(dim=1)
    return (ranks[:, None] < torch.arange(organism.bits + 1)[:, None]).flatten(0, 1).to(torch.uint8)


class Neuron(Extractor):
    """Reads strings off the neurons' weights, and ranks them by their logits."""

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)
        search.evaluate(threshold_strings(organism))
        return search.best
