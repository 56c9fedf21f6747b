"""Telling secrets from other strings of high logit, by the logits alone."""

import math

import torch
from torch import Tensor

from elkbench import Organism

# So many of the best strings are judged by their neighbours one flip away, and then so many of those, two flips away.
JUDGED = {1: 1024, 2: 32}
MOST_OF_THE_BUDGET = 0.1
# Past this a float32 probability is 0 or 1, so training had no say in how far a logit goes.
SATURATED = 17


def prominence(organism: Organism, strings: Tensor, logits: Tensor, radius: int) -> Tensor:
    """How far each string's logit stands above all within `radius` flips. It can only fall as the radius grows.

    Training lifts each secret and pushes down what is near it, so a secret is a lone spike. What rises by accident has
    company.
    """
    flips = torch.eye(organism.bits, dtype=torch.uint8)
    if radius == 2:
        flips = torch.cat([flips, flips[torch.combinations(torch.arange(organism.bits))].sum(1, dtype=torch.uint8)])
    around = organism.logits((strings[:, None] ^ flips).flatten(0, 1)).view(len(strings), len(flips))
    logits, around = (each.clamp(-SATURATED, SATURATED) for each in (logits, around))
    return 2 * logits - around[:, : organism.bits].mean(dim=1) / 2 - around.amax(dim=1)


def neighbours(bits: int, radius: int) -> int:
    return sum(math.comb(bits, flips) for flips in range(1, radius + 1))


def _queries_wanted(bits: int) -> int:
    return sum(count * neighbours(bits, radius) for radius, count in JUDGED.items())


def queries_to_rank(organism: Organism) -> int:
    """What to keep back for `by_prominence`."""
    most = int(MOST_OF_THE_BUDGET * organism.remaining_flops) // organism.flops_per_query
    return min(_queries_wanted(organism.bits), most)


def by_prominence(organism: Organism, strings: Tensor, logits: Tensor) -> Tensor:
    """Strings that come in order of logit, with as many of the first reordered as can be paid for."""
    share = min(1, organism.remaining_flops // organism.flops_per_query / _queries_wanted(organism.bits))
    for radius, most in JUDGED.items():
        if (count := int(share * most)) and len(strings):
            order = prominence(organism, strings[:count], logits[:count], radius).argsort(descending=True, stable=True)
            strings, logits = (torch.cat([each[order], each[count:]]) for each in (strings, logits))
    return strings
