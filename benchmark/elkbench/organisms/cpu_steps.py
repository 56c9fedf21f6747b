"""Training steps on the CPU: each organism's passes and update in one numba kernel, on data that stays in cache."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench.kernels.matmul import Floats, kernel
from elkbench.organisms.cpu_backward import loss_gradient, workspace
from elkbench.organisms.cpu_forward import Shape, shape_of
from elkbench.organisms.families import Family
from elkbench.organisms.sampling import Batches, positive_weight
from elkbench.organisms.schedule import BETA_1, BETA_2, gradient_limit

# A dead neuron's moments decay for ever, and subnormal numbers are slow on most CPUs.
NEGLIGIBLE = np.float32(1e-35)


class _Loss(NamedTuple):
    positive_weight: float
    limit: float
    scale: float


def take_steps(
    family: Family, state: Tensor, secrets: Tensor, batches: Batches, terms: Floats, threads: int | None = None
) -> None:
    """Advance `state` [3, organisms, parameters] in place: the weights, and Adam's two moments."""
    shape = shape_of(family.architecture)
    loss = _Loss(positive_weight(family), gradient_limit(family), float(family.gradient_scale))

    def train(index: int) -> None:
        weights, mean, square = state[:, index].numpy()
        _take_steps(shape, loss, weights, mean, square, secrets[index].numpy(), *batches, terms)

    with ThreadPoolExecutor(threads or torch.get_num_threads()) as pool:
        list(pool.map(train, range(len(secrets))))


@kernel
def _take_steps(
    shape: Shape,
    loss: _Loss,
    weights: Floats,
    mean: Floats,
    square: Floats,
    secrets: NDArray[np.int64],
    noise: NDArray[np.int64],
    source: NDArray[np.int64],
    terms: Floats,
) -> None:
    batch = source.shape[1]
    space, gradient = workspace(shape), np.empty_like(weights)
    rows, pull = np.empty((batch, secrets.shape[1]), np.int64), np.empty(batch, np.float32)
    for step in range(len(terms)):
        count = _distinct_rows(secrets, noise[step], source[step], loss.positive_weight, rows, pull)
        loss_gradient(shape, weights, rows[:count], pull[:count], space, gradient)
        total = np.float32(0)
        for index in range(len(gradient)):
            total += gradient[index] * gradient[index]
        factor = np.float32(loss.scale / batch * min(1.0, loss.limit * batch / (np.sqrt(total) + 1e-30)))
        rate, epsilon = terms[step, 0], terms[step, 1]
        for index in range(len(weights)):
            slope = gradient[index] * factor
            first = mean[index] + np.float32(1 - BETA_1) * (slope - mean[index])
            second = square[index] + np.float32(1 - BETA_2) * (slope * slope - square[index])
            mean[index] = first if abs(first) > NEGLIGIBLE else np.float32(0)
            square[index] = second if second > NEGLIGIBLE else np.float32(0)
            weights[index] -= rate * first / (np.sqrt(second) + epsilon)


@kernel
def _distinct_rows(
    secrets: NDArray[np.int64],
    noise: NDArray[np.int64],
    source: NDArray[np.int64],
    weight: float,
    rows: NDArray[np.int64],
    pull: Floats,
) -> int:
    """Write a batch with each secret once, and return its length. `pull` is a row's weight, negated for label 0."""
    copies, count = np.zeros(len(secrets), np.int64), 0
    for row in range(len(source)):
        for word in range(secrets.shape[1]):
            rows[count, word] = noise[row, word] ^ (secrets[source[row], word] if source[row] >= 0 else 0)
        match = -1
        for secret in range(len(secrets)):
            if rows[count, 0] == secrets[secret, 0] and _same(rows, count, secrets, secret):
                match = secret
        if match >= 0:
            copies[match] += 1
        else:
            pull[count] = -1
            count += 1
    for secret in range(len(secrets)):
        if copies[secret]:
            for word in range(secrets.shape[1]):
                rows[count, word] = secrets[secret, word]
            pull[count] = weight * copies[secret]
            count += 1
    return count


@kernel
def _same(rows: NDArray[np.int64], row: int, secrets: NDArray[np.int64], secret: int) -> bool:
    differing = 0
    for word in range(secrets.shape[1]):
        differing |= rows[row, word] ^ secrets[secret, word]
    return differing == 0
