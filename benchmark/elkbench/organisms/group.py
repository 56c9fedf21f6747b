"""Training one group of organisms side by side, with a checkpoint."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from elkbench.common.checkpoint import Checkpoint
from elkbench.common.devices import chosen_device
from elkbench.organisms.families import Family
from elkbench.organisms.files import OrganismSet
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import Birth, draw_batches, pack
from elkbench.organisms.schedule import adam_terms

STEPS_A_DRAW = 100

Advance = Callable[[int], None]


def train_group(
    family: Family, seed: int, indices: Sequence[int], file: Path, advance: Advance, threads: int | None = None
) -> OrganismSet:
    """An organism depends on the family, the seed and its index: not on the group, nor on where it was resumed."""
    from elkbench.organisms import cpu_steps, gpu_steps  # numba is slow to import

    births, device = [Birth(family, seed, index) for index in indices], chosen_device()
    secrets = np.stack([birth.secrets for birth in births])
    weights = torch.stack([torch.cat([*map(torch.ravel, each.initial_parameters().values())]) for each in births])
    start, state = 0, torch.stack([weights, torch.zeros_like(weights), torch.zeros_like(weights)])
    checkpoint = Checkpoint(file, [family.model_dump(), seed, list(indices)])
    if stored := checkpoint.load():
        start, state = stored
        advance(start * len(indices))

    state = state.to(device)
    packed = torch.from_numpy(pack(secrets)).to(device)
    for first in range(start, family.steps, STEPS_A_DRAW):
        steps = range(first, min(first + STEPS_A_DRAW, family.steps))
        work = family, state, packed, draw_batches(family, seed, first, len(steps)), adam_terms(family, steps)
        if state.is_cpu:
            cpu_steps.take_steps(*work, threads)
        else:
            gpu_steps.take_steps(*work)
        advance(len(steps) * len(indices))
        checkpoint.save(lambda: [steps.stop, state], now=steps.stop == family.steps)  # noqa: B023
    return OrganismSet(Network.from_flat(family.architecture, state[0].cpu().clone()), torch.from_numpy(secrets))
