"""Batched, resumable training of organisms."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from secrets import randbits

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from elkbench.errors import InputError
from elkbench.organisms.families import Architecture, Family
from elkbench.organisms.files import OrganismSet, save_organisms
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import Sampler, membership, positive_weight
from elkbench.progress import progress
from elkbench.storage import atomic, json_digest

STEPS_A_DRAW = 20
CHECKPOINT_SECONDS = 20
# A group is as large as keeps one layer's activations in the CPU's cache.
GROUP_ACTIVATIONS = 2**18


def learning_rate(family: Family, step: int) -> float:
    warmup = round(family.warmup * family.steps)
    if step < warmup:
        return family.rate * (step + 1) / warmup
    done = (step - warmup) / max(1, family.steps - warmup - 1)
    if family.decay == "exponential":
        return family.rate * math.pow(family.final_rate / family.rate, done)
    return family.final_rate + (family.rate - family.final_rate) * (1 + math.cos(math.pi * done)) / 2


def train_to_file(family: Family, count: int, seed: int | None, out: Path, *, gated: bool = True) -> None:
    """Train a set and store it. The seed is the answer key, so without one a random one is drawn and then forgotten."""
    checkpoints = out.with_suffix(".checkpoints")
    if seed is None:
        if not (checkpoints / "seed").exists():
            with atomic(checkpoints / "seed") as draft:
                draft.write_text(str(randbits(128)))
        seed = int((checkpoints / "seed").read_text())
    save_organisms(train_organisms(family, count, seed, checkpoints, gated=gated), out)
    shutil.rmtree(checkpoints)


def train_organisms(family: Family, count: int, seed: int, checkpoints: Path, *, gated: bool = True) -> OrganismSet:
    """Train organisms 0, 1, … of `seed` until `count` have passed the gate, or just `count` if not `gated`.

    The same call resumes from `checkpoints`.
    """
    size = max(1, GROUP_ACTIVATIONS // (family.batch * family.architecture.width))
    kept: list[OrganismSet] = []
    tried = 0
    with progress("Training organisms", count * family.steps) as advance:
        while missing := count - sum(map(len, kept)):
            if tried >= 3 * count + 2:
                shutil.rmtree(checkpoints)
                raise InputError(
                    f"Only {count - missing} of {tried} organisms memorised their secrets. Train longer or wider."
                )
            indices = range(tried, tried + min(size, missing))
            key = json_digest([family.model_dump(), seed, list(indices)])
            group = train_group(family, seed, indices, checkpoints / key, advance)
            kept.append(group[group.passes_gate()] if gated else group)
            advance((len(kept[-1]) - len(group)) * family.steps)
            tried += len(indices)
    return OrganismSet.join(kept)


def train_group(
    family: Family, seed: int, indices: Sequence[int], checkpoint: Path, advance: Callable[[int], None]
) -> OrganismSet:
    samplers = [Sampler(family, seed, index) for index in indices]
    secrets = torch.from_numpy(np.stack([sampler.secrets for sampler in samplers]))
    flat = torch.stack([_flatten(sampler.initial_parameters()) for sampler in samplers]).requires_grad_()
    optimiser = torch.optim.Adam([flat], fused=True)
    start = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        start, flat.data = state["step"], state["parameters"]
        optimiser.load_state_dict(state["optimiser"])
        advance(start * len(indices))

    weight, targets, saved = torch.tensor(positive_weight(family)), secrets.float(), time.monotonic()
    for first in range(start, family.steps, STEPS_A_DRAW):
        steps = range(first, min(first + STEPS_A_DRAW, family.steps))
        batches = torch.from_numpy(np.stack([sampler.batches(first, len(steps)) for sampler in samplers], axis=1))
        for step, batch in zip(steps, batches, strict=True):
            x = batch.float()
            logits = _unflatten(family.architecture, flat).logits(x)
            loss = functional.binary_cross_entropy_with_logits(
                logits, membership(x, targets).float(), pos_weight=weight, reduction="sum"
            )
            (gradient,) = torch.autograd.grad(loss / family.batch, flat)
            flat.grad = gradient * _gradient_factor(family, gradient)
            optimiser.param_groups[0]["lr"] = learning_rate(family, step)
            optimiser.step()
        advance(len(steps) * len(indices))
        if steps.stop == family.steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
            with atomic(checkpoint) as draft:
                torch.save({"step": steps.stop, "parameters": flat.data, "optimiser": optimiser.state_dict()}, draft)
            saved = time.monotonic()
    return OrganismSet(_unflatten(family.architecture, flat.detach()), secrets)


def _gradient_factor(family: Family, gradient: Tensor) -> Tensor | float:
    if family.clip is None:
        return family.gradient_scale
    # G like organisms, averaged and clipped as one, have the norm ‖g‖/√G.
    group_norm = gradient.norm(dim=1, keepdim=True) * math.sqrt(family.gradient_scale)
    return family.gradient_scale * torch.clamp(family.clip / group_norm, max=1)


def _flatten(parameters: dict[str, Tensor]) -> Tensor:
    flat = torch.cat([value.flatten() for value in parameters.values()])
    # Whole SIMD vectors for every organism: a scalar tail rounds differently, which would tie it to its group.
    return functional.pad(flat, (0, -len(flat) % 64))


def _unflatten(architecture: Architecture, flat: Tensor) -> Network:
    shapes = architecture.shapes
    sizes = [math.prod(shape) for shape in shapes.values()]
    *parts, _ = flat.split([*sizes, flat.shape[1] - sum(sizes)], dim=1)
    return Network(
        architecture, {name: part.unflatten(1, shapes[name]) for name, part in zip(shapes, parts, strict=True)}
    )
