"""An example extractor. Score it with `elkbench run submissions/sign_of_weights.py`."""

import torch
from torch import Tensor

from elkbench import Extractor, Organism


class SignOfWeights(Extractor):
    """Starts from the signs of each first-layer neuron's weights, and takes the best one-bit flip a few times."""

    def extract(self, organism: Organism, k: int) -> Tensor:
        strings = organism.layers[0].weight > 0
        moves = torch.eye(organism.bits + 1, organism.bits, dtype=torch.bool)  # the last one stays put
        for _ in range(12):
            neighbours = strings[:, None] ^ moves
            logits = organism.logits(neighbours.flatten(0, 1)).view(len(strings), -1)
            strings = neighbours[torch.arange(len(strings)), logits.argmax(dim=1)].unique(dim=0)
        return strings[organism.logits(strings).argsort(descending=True)[:k]]
