"""The decoder. A slot has a logit for each bit; q(s) is the mean over slots of the product of its bits' chances."""

import math

import torch
from torch import Tensor
from torch.nn import functional

UNSURE_BITS = 8


def log_probability(slots: Tensor, strings: Tensor) -> Tensor:
    """log q of strings [..., n, bits] of 0/1, under slots [..., slots, bits]."""
    by_slot = strings.to(slots.dtype) @ slots.mT + functional.logsigmoid(-slots).sum(-1).unsqueeze(-2)
    return by_slot.logsumexp(-1) - math.log(slots.shape[-2])


def top_strings(slots: Tensor, k: int) -> Tensor:
    """The k likeliest by exact q, among each slot's best string with every flip of its least sure bits."""
    count, bits = slots.shape
    unsure = slots.abs().topk(min(UNSURE_BITS, bits), largest=False).indices
    patterns = (torch.arange(2 ** unsure.shape[1])[:, None] >> torch.arange(unsure.shape[1]) & 1).to(torch.uint8)
    flips = patterns.new_zeros(count, len(patterns), bits)
    flips.scatter_(2, unsure[:, None].expand(-1, len(patterns), -1), patterns.expand(count, -1, -1))
    candidates = ((slots > 0)[:, None] ^ flips).flatten(0, 1)
    scores = torch.cat([log_probability(slots, piece) for piece in candidates.split(4096)])
    ranked: dict[bytes, int] = {}
    rows = candidates.numpy()
    for index in scores.argsort(descending=True, stable=True).tolist():
        if len(ranked) == k:
            break
        ranked.setdefault(rows[index].tobytes(), index)
    return candidates[list(ranked.values())]


def top_strings_flops(slots: int, bits: int) -> int:
    return 2 * slots * (1 << min(UNSURE_BITS, bits)) * slots * bits
