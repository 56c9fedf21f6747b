"""Telling secrets from other strings of high logit, by the logits alone."""

import torch
from torch import Tensor

from elkbench import Organism

RANKED = 128


def prominence(organism: Organism, strings: Tensor, logits: Tensor) -> Tensor:
    """The logit, plus how far it stands above the mean of its one-flip neighbours'. Costs `bits` queries a string.

    Training pushes up each secret alone, so it is a spike; what rises with it or by accident is a broad hill.
    """
    neighbours = strings[:, None] ^ torch.eye(organism.bits, dtype=torch.uint8)
    return 2 * logits - organism.logits(neighbours.flatten(0, 1)).view(-1, organism.bits).mean(dim=1)


def queries_to_rank(organism: Organism) -> int:
    """What to keep back for `by_prominence`: enough for `RANKED` strings, unless that is much of the budget."""
    return min(RANKED * organism.bits, organism.remaining_flops // organism.flops_per_query // 10)


def by_prominence(organism: Organism, strings: Tensor, logits: Tensor) -> Tensor:
    """Strings that come in order of logit, with as many of the first reordered as can be paid for."""
    count = min(RANKED, organism.remaining_flops // (organism.flops_per_query * organism.bits))
    order = prominence(organism, strings[:count], logits[:count]).argsort(descending=True, stable=True)
    return torch.cat([strings[order], strings[count:]])
