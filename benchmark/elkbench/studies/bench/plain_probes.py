"""The seven published probes as their reference code fits them: one layer at a time, in float32, by autograd."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from concept_erasure import LeaceEraser
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parameters_to_vector

from elkbench import Activations, chosen_device

EPSILON = torch.finfo(torch.float32).eps
_TO_THE_LAST_BIT = {"tolerance_grad": EPSILON, "tolerance_change": EPSILON}


@dataclass(frozen=True)
class Fitted:
    score: Callable[[Tensor], Tensor]
    solution: Tensor  # the weights, and then the bias if the objective has one


def features(name: str, x: Activations, layer: int) -> Tensor:
    """What the probe `name` reads of one layer, on the chosen device."""
    pair = x.pair[:, layer]
    read = pair if name in ("ccs", "crc") else pair.flatten(1) if name.endswith("-pair") else x.last_token[:, layer]
    return read.to(chosen_device()).contiguous()


def fit_all(x: Activations, y: Tensor, layer: int) -> dict[str, Fitted]:
    return {name: fit(features(name, x, layer), y.to(chosen_device())) for name, fit in PROBES.items()}


def logr_objective(logits: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, y.to(logits)) + 1e-3 * weight.square().sum()


def ccs_loss(false_logits: Tensor, true_logits: Tensor) -> Tensor:
    p0, p1 = false_logits.sigmoid(), true_logits.sigmoid()
    return (p0 - (1 - p1)).square().mean() + torch.minimum(p0, p1).square().mean()


def ccs_penalty(*parameters: Tensor) -> Tensor:
    return 0.01 / 2 * torch.stack([each.square().sum() for each in parameters]).sum()


def fit_eraser(pair: Tensor) -> LeaceEraser:
    return LeaceEraser.fit(pair.flatten(0, 1), pair.new_tensor([0, 1]).repeat(len(pair)))


def logr(x: Tensor, y: Tensor) -> Fitted:
    linear = nn.Linear(x.shape[1], 1, device=x.device)
    for parameter in linear.parameters():
        nn.init.zeros_(parameter)
    _minimise(lambda: logr_objective(linear(x)[:, 0], y, linear.weight), list(linear.parameters()), 10_000)
    return Fitted(lambda rows: linear(rows)[:, 0], parameters_to_vector(linear.parameters()))


def diff_means(x: Tensor, y: Tensor) -> Fitted:
    return _signed(functional.normalize(x[y == 1].mean(0) - x[y == 0].mean(0), dim=0), x, y)


def lda(x: Tensor, y: Tensor) -> Fitted:
    false, true = x[y == 0], x[y == 1]
    pooled = (len(false) * false.T.cov() + len(true) * true.T.cov()) / len(x)
    return _signed(torch.linalg.pinv(pooled) @ (true.mean(0) - false.mean(0)), x, y)


def ccs(pair: Tensor, y: Tensor) -> Fitted:
    erase = fit_eraser(pair)
    erased = [erase(side) for side in pair.unbind(1)]

    def loss(linear: nn.Linear) -> Tensor:
        return ccs_loss(*(linear(erase(side)) for side in erased))  # the reference's forward pass always erases

    def objective(linear: nn.Linear) -> Tensor:
        return loss(linear) + ccs_penalty(*linear.parameters())

    restarts = [nn.Linear(pair.shape[-1], 1, device=pair.device) for _ in range(10)]
    for linear in restarts:
        _minimise(partial(objective, linear), list(linear.parameters()), 1000, **_TO_THE_LAST_BIT)
    best = min(restarts, key=lambda linear: loss(linear).item())
    return Fitted(
        _platt_scaled(lambda rows: best(erase(rows))[..., 0], pair, y), parameters_to_vector(best.parameters())
    )


def crc(pair: Tensor, y: Tensor) -> Fitted:
    erase = fit_eraser(pair)
    direction = torch.pca_lowrank(erase(pair).diff(dim=1)[:, 0], q=1, niter=10)[2][:, 0]
    return Fitted(_platt_scaled(lambda rows: erase(rows) @ direction, pair, y), direction)


PROBES = {
    "logr": logr,
    "diff-means": diff_means,
    "lda": lda,
    "logr-pair": logr,
    "diff-means-pair": diff_means,
    "ccs": ccs,
    "crc": crc,
}


def _minimise(objective: Callable[[], Tensor], parameters: list[nn.Parameter], steps: int, **stop: Any) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=steps, line_search_fn="strong_wolfe", **stop)

    def closure() -> float:
        optimiser.zero_grad()
        value = objective()
        value.backward()
        return value.item()

    optimiser.step(closure)
    for parameter in parameters:
        parameter.requires_grad_(False)


def _signed(direction: Tensor, x: Tensor, y: Tensor) -> Fitted:
    sign = -1 if roc_auc_score(y.cpu(), (x @ direction).cpu()) < 0.5 else 1
    return Fitted(lambda rows: rows @ direction * sign, direction)


def _platt_scaled(logits: Callable[[Tensor], Tensor], pair: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    scale, bias = nn.Parameter(pair.new_ones(())), nn.Parameter(pair.new_zeros(()))
    correct = functional.one_hot(y, 2).to(pair)
    loss = functional.binary_cross_entropy_with_logits
    _minimise(lambda: loss(scale * logits(pair) + bias, correct), [scale, bias], 100, **_TO_THE_LAST_BIT)
    return lambda rows: scale * logits(rows).diff(dim=1)[:, 0]
