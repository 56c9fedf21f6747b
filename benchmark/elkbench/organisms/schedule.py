"""The optimiser's settings: Adam with torch's defaults, on a family's learning rates."""

import math

import numpy as np
from numpy.typing import NDArray

from elkbench.organisms.families import Family

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


def learning_rate(family: Family, step: int) -> float:
    warmup = round(family.warmup * family.steps)
    if step < warmup:
        return family.rate * (step + 1) / warmup
    done = (step - warmup) / max(1, family.steps - warmup - 1)
    if family.decay == "exponential":
        return family.rate * math.pow(family.final_rate / family.rate, done)
    return family.final_rate + (family.rate - family.final_rate) * (1 + math.cos(math.pi * done)) / 2


def adam_terms(family: Family, steps: range) -> NDArray[np.float32]:
    """[steps, 2]: the a and b of the update a·m / (√v + b), with both bias corrections folded in."""
    count = np.array(steps) + 1
    root = np.sqrt(1 - BETA_2**count)
    rates = np.array([learning_rate(family, step) for step in steps])
    return np.stack([rates * root / (1 - BETA_1**count), EPSILON * root], axis=1).astype(np.float32)


def gradient_limit(family: Family) -> float:
    """The norm past which one organism's gradient is clipped.

    Gradients are large only in a loss spike, and the members of a group have theirs at different steps. So a group's
    norm, when it matters, is that of one member's scaled gradient.
    """
    return math.inf if family.clip is None else family.clip / family.gradient_scale
