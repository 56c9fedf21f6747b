"""Logistic regression for many layers at once."""

import torch
from torch import Tensor
from torch.nn import functional

MAX_STEPS = 100
TOLERANCE = 1e-7
# The bias is the weight of a constant feature this many times a row's length, which leaves it as good as unpenalised.
BIAS_FEATURE = 100


def fit_logistic(x: Tensor, y: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Minimise mean cross-entropy + penalty·‖w‖² by Newton's method: from x [layers, n, d], w [layers, d] and b."""
    layers, count, _ = x.shape
    mean = x.mean(dim=1, keepdim=True)
    x = functional.pad(x - mean, (0, 1))
    constant = BIAS_FEATURE * x.norm(dim=2).mean(dim=1).clamp(min=10)
    x[:, :, -1] = constant[:, None]
    sign, ridge = 2 * y.to(x.dtype) - 1, 2 * penalty * count
    # With few rows, the n × n form of the Newton system is the cheaper one.
    gram = x @ x.mT if count < 2 * x.shape[2] else None

    found = x.new_zeros(layers, x.shape[2])
    weight, margins, unfinished = found.clone(), x.new_zeros(layers, count), torch.arange(layers)
    lengths = 2.0 ** torch.arange(2, -20, -1, dtype=x.dtype)
    for _ in range(MAX_STEPS):
        doubt = torch.sigmoid(-margins)
        gradient = ridge * weight - _combine(doubt * sign, x)
        step = -_solve(x, gram, (doubt * (1 - doubt)).sqrt(), ridge, gradient)
        change = _project(x, step) * sign
        # Margins are linear along the step, so trying many lengths costs no further pass over x.
        tried = functional.softplus(-margins[:, None] - lengths[:, None] * change[:, None]).sum(-1)
        tried += ridge / 2 * (weight[:, None] + lengths[:, None] * step[:, None]).square().sum(-1)
        objective, best = tried.min(dim=1)
        weight, margins = weight + lengths[best, None] * step, margins + lengths[best, None] * change
        found[unfinished] = weight
        going = -(gradient * step).sum(-1) > TOLERANCE * objective
        if not going.any():
            break
        if not going.all():
            x, weight, margins, unfinished = x[going], weight[going], margins[going], unfinished[going]
            gram = None if gram is None else gram[going]
    return found[:, :-1], found[:, -1] * constant - (found[:, :-1] * mean[:, 0]).sum(-1)


def _project(x: Tensor, vector: Tensor) -> Tensor:
    return (vector[:, None] @ x.mT)[:, 0]


def _combine(coefficients: Tensor, x: Tensor) -> Tensor:
    return (coefficients[:, None] @ x)[:, 0]


def _solve(x: Tensor, gram: Tensor | None, root: Tensor, ridge: float, gradient: Tensor) -> Tensor:
    """(XᵀS²X + ridge·I)⁻¹ gradient, where S holds `root`; through Woodbury's identity if `gram` is given."""
    if gram is None:
        scaled = x * root[..., None]
        return _solve_positive(scaled.mT @ scaled, ridge, gradient)
    inner = _solve_positive((gram * root[:, None]).mul_(root[..., None]), ridge, root * _project(x, gradient))
    return (gradient - _combine(root * inner, x)) / ridge


def _solve_positive(matrix: Tensor, ridge: float, vector: Tensor) -> Tensor:
    diagonal = matrix.diagonal(dim1=1, dim2=2)
    diagonal += ridge + 1e-13 * diagonal  # the second term outweighs rounding, where features are huge and collinear
    factor = torch.linalg.cholesky(matrix.mT)
    half = torch.linalg.solve_triangular(factor, vector[..., None], upper=False)
    solution: Tensor = torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
    return solution
