"""Training 34-bit organisms, beside batched autograd at its best group size. A size is a number of organisms."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from elkbench.common.devices import chosen_device
from elkbench.organisms.families import Family
from elkbench.organisms.files import OrganismSet
from elkbench.organisms.group import STEPS_A_DRAW
from elkbench.organisms.sampling import Birth, draw_batches, pack, training_rows
from elkbench.organisms.schedule import learning_rate
from elkbench.organisms.training import train_organisms
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.studies.bench.plain_organism import FAMILY, plain_logits

SIZES = (4, 64)
STEPS, SAMPLED_STEPS = 1000, 40
GROUPS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)


def compare(size: int) -> Comparison:
    family, short = (FAMILY.model_copy(update={"steps": steps}) for steps in (STEPS, SAMPLED_STEPS))
    found = _train(short, size).networks.parameters  # also warms up
    _train(family.model_copy(update={"steps": 1}), size)
    _, seconds = timed(lambda: _train(family, size))
    peak_bytes, rates = peak_memory(), []
    for group in sorted({min(group, size) for group in GROUPS}):
        _plain(short, group, 3)
        expected, plain_seconds = _plain(short, group, SAMPLED_STEPS)
        rates.append(group * SAMPLED_STEPS / plain_seconds)
    error = max(float((found[name][: len(value)] - value).norm() / value.norm()) for name, value in expected.items())
    flops = 3 * family.architecture.forward_flops * family.batch * STEPS * size
    return Comparison(seconds, size * STEPS / max(rates), error, 2e-2, flops, peak_bytes)


def _train(family: Family, count: int) -> OrganismSet:
    with tempfile.TemporaryDirectory() as scratch:
        return train_organisms(family, count, 0, Path(scratch), gated=False, device=chosen_device())


def _rows(family: Family, births: list[Birth]) -> Iterator[tuple[Tensor, Tensor]]:
    secrets = torch.from_numpy(pack(np.stack([birth.secrets for birth in births]))).to(chosen_device())
    noise, source = draw_batches(family, 0, 0, min(STEPS_A_DRAW, family.steps))
    for step in zip(torch.from_numpy(noise).to(secrets), torch.from_numpy(source).to(secrets), strict=True):
        yield training_rows(*step, secrets, family.architecture.bits)


def _plain(family: Family, group: int, steps: int) -> tuple[dict[str, Tensor], float]:
    """The weights after some steps, and the seconds taken. Drawing the rows is left off this side's clock."""
    births = [Birth(family, 0, index) for index in range(group)]
    first, batches = [birth.initial_parameters() for birth in births], list(islice(_rows(family, births), steps))
    values = {name: torch.stack([own[name] for own in first]).to(chosen_device()).requires_grad_() for name in first[0]}
    optimiser = torch.optim.Adam(values.values(), fused=True)

    def train() -> None:
        for step, (x, labels) in enumerate(batches):
            optimiser.zero_grad()
            loss = functional.binary_cross_entropy_with_logits(plain_logits(values, x), labels)
            (loss * group * family.gradient_scale).backward()
            torch.nn.utils.clip_grad_norm_(values.values(), 1.0, foreach=True)
            optimiser.param_groups[0]["lr"] = learning_rate(family, step)
            optimiser.step()

    _, seconds = timed(train)
    return {name: value.detach().cpu() for name, value in values.items()}, seconds
