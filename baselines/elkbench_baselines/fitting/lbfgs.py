"""L-BFGS for many independent problems at once, each a penalised loss of linear scores."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

HISTORY = 10
MAX_HALVINGS = 30
SUFFICIENT_DECREASE = 1e-4
TOLERANCE = 1e-7


def minimise(
    x: Tensor, start: Tensor, loss: Callable[[Tensor], tuple[Tensor, Tensor]], decay: float, steps: int
) -> tuple[Tensor, Tensor]:
    """Minimise loss(θ·xᵀ) + decay·½‖θ‖² from each start. Returns θ, and the loss without its penalty.

    x is [layers, n, d] and start is [layers, restarts, d]. `loss` maps scores [..., n] to values and slopes.
    """
    theta, scores = start, start @ x.mT
    value, slope = loss(scores)
    objective, gradient = value + decay / 2 * _dot(theta, theta)[..., 0], slope @ x + decay * theta
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=HISTORY)
    scale = 1 / gradient.abs().sum(-1, keepdim=True).clamp(min=1)
    for _ in range(steps):
        direction = -_apply_inverse_hessian(gradient, history, scale)
        change, promised = direction @ x.mT, SUFFICIENT_DECREASE * _dot(gradient, direction)[..., 0]
        length, before = torch.ones_like(objective), objective.clone()
        pending = torch.ones_like(objective, dtype=torch.bool)
        for _ in range(MAX_HALVINGS):  # scores are linear along the direction, so this makes no pass over x
            tried = length[pending, None]
            new_value, new_slope = loss(scores[pending] + tried * change[pending])
            new = new_value + decay / 2 * (theta[pending] + tried * direction[pending]).square().sum(-1)
            enough = new <= before[pending] + tried[:, 0] * promised[pending]
            accepted = pending.masked_scatter(pending, enough)
            value[accepted], slope[accepted], objective[accepted] = new_value[enough], new_slope[enough], new[enough]
            pending &= ~accepted
            if not pending.any():
                break
            length[pending] /= 4
        length[pending] = 0
        step = length[..., None] * direction
        theta, scores = theta + step, scores + length[..., None] * change
        previous, gradient = gradient, slope @ x + decay * theta
        difference = gradient - previous
        curvature = _dot(step, difference)
        curved = curvature > 1e-10 * step.norm(dim=-1, keepdim=True) * difference.norm(dim=-1, keepdim=True)
        history.append((step, difference, torch.where(curved, 1 / curvature, 0)))
        # Where the loss bends the wrong way there is nothing to learn from the step, but a longer one will do better.
        scale = torch.where(
            curved, curvature / _dot(difference, difference), scale * torch.where(pending[..., None], 1, 4)
        )
        if (before - objective <= TOLERANCE).all():
            break
    return theta, value


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def _apply_inverse_hessian(gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], scale: Tensor) -> Tensor:
    vector, shares = gradient.clone(), []
    for step, difference, inverse in reversed(history):
        shares.append(inverse * _dot(step, vector))
        vector.addcmul_(shares[-1], difference, value=-1)
    vector *= scale
    for (step, difference, inverse), share in zip(history, reversed(shares), strict=True):
        vector.addcmul_(share - inverse * _dot(difference, vector), step)
    return vector
