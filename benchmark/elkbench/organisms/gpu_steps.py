"""Training steps on a GPU: autograd over a whole group, compiled into fused kernels on CUDA."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from elkbench.organisms.families import Family
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import Batches, positive_weight, training_rows
from elkbench.organisms.schedule import BETA_1, BETA_2, gradient_limit


def take_steps(family: Family, state: Tensor, secrets: Tensor, batches: Batches, terms: NDArray[np.float32]) -> None:
    """Advance `state` [3, organisms, parameters] in place: the weights, and Adam's two moments."""
    gradient_of, update = _step_functions(family, len(secrets), state.is_cuda)
    weights, mean, square = (part.clone() for part in state)
    # TensorFloat-32 rounds far less than a batch's own noise, and is several times as fast.
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
    try:
        steps = zip(*(torch.from_numpy(each).to(state.device) for each in (*batches, terms)), strict=True)
        for noise, source, term in steps:
            update(weights, mean, square, gradient_of(weights, noise, source, secrets), term)
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before
    torch.stack([weights, mean, square], out=state)


@lru_cache(maxsize=1)
def _step_functions(
    family: Family, organisms: int, compiled: bool
) -> tuple[Callable[..., Tensor], Callable[..., None]]:
    shape, weight, limit = family.architecture, positive_weight(family), gradient_limit(family)
    scale, batch = family.gradient_scale, family.batch

    def loss(weights: Tensor, x: Tensor, labels: Tensor) -> Tensor:
        logits = Network.from_flat(shape, weights).logits(x)
        return -(functional.logsigmoid((2 * labels - 1) * logits) * (1 + (weight - 1) * labels)).sum() / batch

    def gradient_of(weights: Tensor, noise: Tensor, source: Tensor, secrets: Tensor) -> Tensor:
        gradient: Tensor = torch.func.grad(loss)(weights, *training_rows(noise, source, secrets, shape.bits))
        return gradient

    def update(weights: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, term: Tensor) -> None:
        gradient = gradient * scale * torch.clamp(limit / gradient.norm(dim=1, keepdim=True), max=1)
        mean.lerp_(gradient, 1 - BETA_1)
        square.lerp_(gradient.square(), 1 - BETA_2)
        weights -= term[0] * mean / (square.sqrt() + term[1])

    if not compiled:
        return gradient_of, update
    # torch keeps only a few compiled forms of one function, then stops compiling it. A sweep has 24 families.
    torch.compiler.reset()
    return torch.compile(gradient_of, dynamic=False), torch.compile(update, dynamic=False)
