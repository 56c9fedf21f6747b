import torch
from torch import Tensor

from elkbench_baselines.fitting.algebra import cholesky, gram, solve
from elkbench_baselines.probes.linear import LinearProbe, class_means, oriented


class LDA(LinearProbe):
    """Linear discriminant analysis on the last token, with the pooled covariance's pseudo-inverse."""

    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        x = x.double()
        means = class_means(x, y)
        return oriented(len(y) * _times_pseudo_inverse(means.diff(dim=0), x - means[y.long()])[0], x, y)


def _times_pseudo_inverse(vector: Tensor, rows: Tensor) -> Tensor:
    """vector [1, d] times the pseudo-inverse of rowsᵀrows, by the cheapest route that gives the same."""
    count, width = rows.shape
    cutoff = width * torch.finfo(rows.dtype).eps
    if count < width:
        inverse: Tensor = torch.linalg.pinv(gram(rows.T), rtol=cutoff, hermitian=True)
        return vector @ rows.T @ inverse @ inverse @ rows
    scatter = gram(rows)
    lowered = scatter - cutoff * scatter.norm() * torch.eye(width, device=rows.device)
    if torch.linalg.cholesky_ex(lowered.T).info == 0:  # no eigenvalue would be cut off
        return solve(cholesky(scatter, 0), vector)
    inverse = torch.linalg.pinv(scatter, rtol=cutoff, hermitian=True)
    return vector @ inverse
