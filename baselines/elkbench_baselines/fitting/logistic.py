"""Logistic regression, by L-BFGS with a Hessian that is worked out afresh whenever progress is slow."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.fitting.algebra import JITTER, Design, cholesky, gram, solve
from elkbench_baselines.fitting.lbfgs import Problem, minimise

FIRST_STEPS, STEPS_A_HESSIAN, MAX_HESSIANS = 20, 40, 30
TOLERANCE = 1e-10
# The Hessian leaves out the rows that the fit is surest of, up to this share of the curvature.
NEGLECTED = 0.01


def fit_logistic(x: Tensor, y: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Minimise mean cross-entropy + penalty·‖w‖²: from x [n, d] in float32, w [d] and b in float64."""
    mean, away = x.mean(dim=0), 1 - 2 * y.double()
    design = Design(functional.pad(x - mean, (0, 1), value=1.0), many_vectors=False)
    decay = functional.pad(away.new_full(mean.shape, 2 * penalty), (0, 1))

    def loss(scores: Tensor) -> tuple[Tensor, Tensor]:
        errors = scores * away
        return functional.softplus(errors, threshold=40).mean(dim=1, keepdim=True), errors.sigmoid() * away / len(y)

    problem = Problem(design, loss, decay, TOLERANCE)
    theta, _ = minimise(problem, torch.zeros_like(decay)[None], FIRST_STEPS)
    # Only with a Hessian can convergence be trusted: without, features of a small scale look finished from the start.
    for _ in range(MAX_HESSIANS):
        scores = design.scores(theta)[0]
        curvatures = scores.sigmoid() * (-scores).sigmoid() / len(y)
        theta, done = minimise(problem, theta, STEPS_A_HESSIAN, _inverse_hessian(design.x, curvatures, decay))
        if done:
            break
    return theta[0, :-1], theta[0, -1] - theta[0, :-1] @ mean.double()


def _inverse_hessian(x: Tensor, curvatures: Tensor, decay: Tensor) -> Callable[[Tensor], Tensor]:
    ascending, order = curvatures.sort()
    kept = order[ascending.cumsum(0) >= NEGLECTED * curvatures.sum()]
    rows = x[kept].mul_(curvatures[kept, None].sqrt().float())
    ridge = torch.where(decay > 0, decay, (NEGLECTED * curvatures.sum()).clamp(min=1e-30))
    if 2 * len(rows) > x.shape[1]:
        hessian = gram(rows)
        return partial(solve, cholesky(hessian, ridge + JITTER * hessian.diagonal()))
    # With few rows, Woodbury's identity is cheaper. It subtracts large terms, and so needs float64.
    root = (ridge + 1e-12 * rows.square().sum(dim=0)).rsqrt()
    scaled = rows * root
    factor = cholesky(gram(scaled.T), 1)
    return lambda gradient: (gradient * root - solve(factor, gradient * root @ scaled.T) @ scaled) * root
