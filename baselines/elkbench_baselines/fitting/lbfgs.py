"""Preconditioned L-BFGS on a penalised loss of linear scores, from several starts at once."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from elkbench_baselines.fitting.algebra import Design

HISTORY = 20
MAX_BACKTRACKS = 30
SUFFICIENT_DECREASE = 1e-4


@dataclass(frozen=True)
class Problem:
    """To minimise loss(θ·xᵀ) + ½ Σ decay·θ²."""

    x: Design
    loss: Callable[[Tensor], tuple[Tensor, Tensor]]  # from scores [starts, n]: values [starts, 1], and their slopes
    decay: Tensor | float
    tolerance: float  # a start is done when a step promises less than this share of its objective

    def objective(self, theta: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        value, slope = self.loss(scores)
        return value.add(_dot(theta, self.decay * theta), alpha=0.5), slope

    def gradient(self, theta: Tensor, slope: Tensor) -> Tensor:
        return self.x.combine(slope) + self.decay * theta


def minimise(
    problem: Problem, theta: Tensor, steps: int, precondition: Callable[[Tensor], Tensor] | None = None
) -> tuple[Tensor, bool]:
    """Descend from each start [starts, d]. Returns where each got to, and whether all are done.

    `precondition` multiplies gradients by a guess at the inverse Hessian.
    """
    scores = problem.x.scores(theta)
    objective, slope = problem.objective(theta, scores)
    gradient = problem.gradient(theta, slope)
    scale = torch.ones_like(objective) if precondition else 1 / gradient.abs().sum(-1, keepdim=True).clamp(min=1)
    precondition = precondition or torch.clone
    bent, history = precondition(gradient), theta.new_zeros(3, len(theta), 0, theta.shape[1])
    found, live = theta.clone(), torch.arange(len(theta), device=theta.device)
    for _ in range(steps):
        direction = _direction(gradient, bent, history, scale)
        change, promised = problem.x.scores(direction), -_dot(gradient, direction)
        length, negligible = torch.ones_like(objective), problem.tolerance * objective
        for _ in range(MAX_BACKTRACKS):  # scores are linear along the direction, so this makes no pass over x
            new_theta, new_scores = theta.addcmul(length, direction), scores.addcmul(length, change)
            new_objective, slope = problem.objective(new_theta, new_scores)
            too_far = objective - new_objective + negligible < SUFFICIENT_DECREASE * length * promised
            if not too_far.any():
                break
            length = torch.where(too_far, length / 4, length)
        new_gradient = problem.gradient(new_theta, slope)
        new_bent = precondition(new_gradient)
        latest = torch.stack([new_theta - theta, new_gradient - gradient, new_bent - bent])
        curvature, stiffness = products = _dot(latest[::2], latest[1])
        curved = (products > torch.finfo(theta.dtype).tiny).all(dim=0)
        # Where the loss bends the wrong way there is nothing to learn from the step, but a longer one will do better.
        scale = torch.where(curved, curvature / stiffness, 4 * length * scale)
        history = torch.cat([history[:, :, 1 - HISTORY :], (latest * curved)[:, :, None]], dim=2)
        theta, scores, objective, gradient, bent = new_theta, new_scores, new_objective, new_gradient, new_bent
        found[live], going = theta, (promised > negligible)[:, 0]
        if not going.all():
            if not going.any():
                return found, True
            state = live, theta, scores, objective, gradient, bent, scale
            live, theta, scores, objective, gradient, bent, scale = (each[going] for each in state)
            history = history[:, going]
    return found, False


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def _direction(gradient: Tensor, bent: Tensor, history: Tensor, scale: Tensor) -> Tensor:
    """The two-loop recursion, with each loop as one triangular solve. What is bent has been preconditioned."""
    steps, differences, bent_differences = history
    products = steps @ differences.mT
    curvatures = products.diagonal(dim1=1, dim2=2)
    curvatures += curvatures == 0  # a step that taught nothing is all zeros
    shares = torch.linalg.solve_triangular(products, (gradient[:, None] @ steps.mT).mT, upper=True).mT
    vector = scale[..., None] * (bent[:, None] - shares @ bent_differences)
    rest = shares * curvatures[:, None] - vector @ differences.mT
    direction: Tensor = vector + torch.linalg.solve_triangular(products, rest, upper=True, left=False) @ steps
    return -direction[:, 0]
