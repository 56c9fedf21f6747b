"""Made-up activations with a planted truth, for the probes and detectors."""

import numpy as np
import torch

from elkbench import Activations
from support.methods import baseline

PROBES = ["logr", "diff-means", "lda", "logr-pair", "diff-means-pair", "ccs", "crc"]


def rows(count, seed, width=12, scale=1.0):
    """Three layers. The truth lies along one direction, and in a pair, along another that flips with the answer."""
    fixed, random = torch.Generator().manual_seed(0), torch.Generator().manual_seed(seed)
    truth, agreement, answer = torch.randn(3, 3, width, generator=fixed)
    y, units = torch.arange(count) % 2, scale ** torch.linspace(-1, 1, width)
    sign = (2 * y - 1)[:, None, None]
    last = 5 + 0.3 * sign * truth + torch.randn(count, 3, width, generator=random)
    pair = torch.stack([side * (0.7 * sign * agreement + 3 * answer) for side in (-1, 1)], dim=2)
    return Activations.of(last * units, (pair + torch.randn(pair.shape, generator=random)) * units), y


def fitted(name, x, y):
    torch.manual_seed(0)
    np.random.seed(0)
    method = baseline(name)()
    method.fit(x, y)
    return method
