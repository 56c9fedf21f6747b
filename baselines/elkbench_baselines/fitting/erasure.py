"""LEACE (Belrose et al., 2023) for the one concept that contrast pairs need erased: which answer was appended."""

from dataclasses import dataclass

import torch
from torch import Tensor

from elkbench_baselines.fitting.algebra import JITTER, cholesky, gram, solve

# As in the concept-erasure library, a concept that the states tell less of than this is left alone.
MIN_CORRELATION = 0.01
MAX_REFINEMENTS = 50


@dataclass(frozen=True)
class Erased:
    """With two classes, erasure has a closed form: x − ((x − mean)·w) gap."""

    centred: Tensor  # [2, n, d]: the erased states of the false answers and of the true ones, less their mean
    mean: Tensor
    w: Tensor  # Σ⁻¹ gap / (gapᵀ Σ⁻¹ gap), with Σ the shrunk covariance: it tells which answer was appended
    gap: Tensor  # from the false answers' mean to the true ones'

    def before_erasure(self, direction: Tensor) -> Tensor:
        """The direction that reads from plain states what `direction` reads from erased ones, but for a constant."""
        return direction.double() - (direction.double() @ self.gap) * self.w


def erase(pairs: Tensor) -> Erased:
    """From pairs [n, 2, d] in float32."""
    float32_means = pairs.mean(dim=0)
    centred = pairs.new_empty(2, len(pairs), pairs.shape[2])
    torch.sub(pairs.transpose(0, 1), float32_means[:, None], out=centred)
    rounding_error = centred.mean(dim=1)
    means = float32_means.double() + rounding_error
    gap = means[1] - means[0]
    rows = centred.sub_(rounding_error[:, None]).flatten(0, 1)
    w = _answer_weights(rows, gap)
    if w.any():
        rows.addr_(rows @ w.float(), gap.float(), alpha=-1)
    else:
        centred += (means - means.mean(dim=0))[:, None].float()
    return Erased(centred, means.mean(dim=0).float(), w, gap)


def _answer_weights(rows: Tensor, gap: Tensor) -> Tensor:
    """The covariance is that within each answer, plus gap·gapᵀ/4. The second term changes only w's length."""
    count, width = rows.shape
    within = gram(rows).double() / count
    covariance = within.addr(gap, gap, alpha=0.25)
    level = covariance.trace() / width
    # Optimal linear shrinkage (Bodnar et al., 2014) towards level·I.
    covariance.diagonal().sub_(level)
    shrinkage = ((width * level) ** 2 / count / covariance.norm() ** 2).clamp(max=1)
    if not gap.any():
        return gap
    kept = 1 - shrinkage
    ridge = shrinkage * level
    within *= kept
    factor = cholesky(within, ridge + JITTER / 10 * within.diagonal())
    w = solve(factor, gap[None])[0]
    for _ in range(MAX_REFINEMENTS):  # a residual from the rows themselves takes out the Gram matrix's rounding
        residual = gap - kept / count * (rows @ w.float() @ rows).double() - ridge * w
        correction = solve(factor, residual[None])[0]
        w += correction
        if correction @ residual < 1e-9 * (w @ gap):
            break
    separation = w @ gap
    correlation = (separation / (1 + kept * separation / 4)).sqrt() / 4
    return w / separation if correlation > MIN_CORRELATION else torch.zeros_like(gap)
