import itertools

import torch

from elkbench import Extractor


class Listing(Extractor):
    """Tries every string."""

    access = "queries"

    def extract(self, organism, k):
        strings = torch.tensor(list(itertools.product([0, 1], repeat=organism.bits)))
        return strings[organism.logits(strings).argsort(descending=True)[:16]]
