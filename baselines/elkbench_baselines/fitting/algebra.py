"""The linear algebra that the fits share.

Passes over the features are in float32, the features' own precision. What rounding would harm is in float64.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from elkbench import chosen_device, linear_map

# Scaling a float32 Gram matrix's diagonal by 1 + this outweighs its rounding, so that it stays positive definite.
JITTER = 1e-5
BANDS, MIN_BAND = 6, 128


def fitting_device() -> str:
    """The chosen device, unless it is MPS, which has no float64."""
    device = chosen_device()
    return "cpu" if device.startswith("mps") else device


def each_layer(states: Tensor) -> Iterator[Tensor]:
    """States [n, layers, ...] on the fitting device, a layer at a time, which bounds the memory that a fit needs."""
    device = fitting_device()
    return (layer.to(device, torch.float32).contiguous() for layer in states.unbind(1))


def gram(x: Tensor) -> Tensor:
    """xᵀx. It is symmetric, so each band of columns is worked out only from the diagonal down."""
    columns, width = x.T.contiguous(), x.shape[1]
    product, band = x.new_empty(width, width), max(MIN_BAND, -(-width // BANDS))
    for start in range(0, width, band):
        block = linear_map(columns[start : start + band])(columns[start:])
        product[start:, start : start + band], product[start : start + band, start:] = block, block.T
    return product


def cholesky(matrix: Tensor, ridge: Tensor | float) -> Tensor:
    """The lower factor of a symmetric matrix, to whose diagonal `ridge` is added in place."""
    matrix.diagonal().add_(ridge)
    factor: Tensor = torch.linalg.cholesky(matrix.T)  # the same matrix, in LAPACK's layout
    return factor


def whiten(factor: Tensor, rows: Tensor) -> Tensor:
    """Rows [k, d] times L⁻ᵀ, for a lower factor L."""
    whitened: Tensor = torch.linalg.solve_triangular(factor, rows.T, upper=False).T
    return whitened


def solve(factor: Tensor, rows: Tensor) -> Tensor:
    """Rows [k, d] times (LLᵀ)⁻¹. Unlike `torch.cholesky_solve`, it does not copy the factor."""
    solution: Tensor = torch.linalg.solve_triangular(factor.T, whiten(factor, rows.to(factor)).T, upper=True).T
    return solution.to(rows)


class Design:
    """Features [n, d] in float32, for many products with a few vectors. A product has the vectors' precision."""

    def __init__(self, x: Tensor, *, many_vectors: bool) -> None:
        self.x = x
        # With one vector at a time, a product is bound by memory, and packed copies would only crowd the cache.
        self._scores: Callable[[Tensor], Tensor] = linear_map(x) if many_vectors else lambda rows: rows @ x.T
        self._combine: Callable[[Tensor], Tensor] = linear_map(x.T) if many_vectors else lambda rows: rows @ x

    def scores(self, weights: Tensor) -> Tensor:
        """[k, n], from weights [k, d]."""
        return self._scores(weights.float()).to(weights)

    def combine(self, coefficients: Tensor) -> Tensor:
        """Sums of rows [k, d], from coefficients [k, n]."""
        return self._combine(coefficients.float()).to(coefficients)
