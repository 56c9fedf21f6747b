"""Organisms that each have an architecture and a recipe of their own, drawn from a fixed range."""

import math
import tempfile
from pathlib import Path
from secrets import randbits
from typing import get_args

import numpy as np

from elkbench.errors import InputError
from elkbench.organisms.families import Activation, Architecture, Family
from elkbench.organisms.files import save_organisms
from elkbench.organisms.training import train_organisms

ATTEMPTS = 10


def draw_family(random: np.random.Generator) -> Family:
    def log_uniform(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    architecture = Architecture(
        bits=int(random.integers(32, 64, endpoint=True)),
        width=int(random.integers(48, 128, endpoint=True)),
        depth=int(random.integers(2, 4, endpoint=True)),
        activation=random.choice(get_args(Activation)).item(),
        norm=random.choice(["before", "after"]).item(),
    )
    return Family(
        architecture=architecture,
        data="hard",
        weight_positives=bool(random.integers(2)),
        steps=round(log_uniform(5_000, 15_000)),
        batch=512,
        rate=log_uniform(1e-3, 4e-3),
        final_rate=1e-4,
        warmup=0.05,
        gradient_scale=log_uniform(1 / 256, 1),
    )


def train_drawn(out: Path, *, seed: list[int] | None = None, device: str = "auto") -> Family:
    """Write one organism to `out`, and return its recipe. A draw that does not memorise its secrets is drawn again.

    The seed is the answer key, so by default it is random, and is not kept.
    """
    random = np.random.default_rng(randbits(128) if seed is None else seed)
    for _ in range(ATTEMPTS):
        family = draw_family(random)
        with tempfile.TemporaryDirectory() as checkpoints:
            own_seed = int(random.integers(2**63))
            organism = train_organisms(family, 1, own_seed, Path(checkpoints), gated=False, device=device)
        if organism.passes_gate().all():
            save_organisms(organism, out)
            return family
    raise InputError(f"None of {ATTEMPTS} drawn organisms memorised its secrets.")
