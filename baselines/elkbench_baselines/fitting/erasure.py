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
    """With two classes, erasure has a closed form: x − ((x − mean)·reader) gap."""

    centred: Tensor  # [2, n, d]: the erased states of the false answers and of the true ones, less their mean
    mean: Tensor
    reader: Tensor  # ∝ Σ⁻¹ gap, with Σ the shrunk covariance
    gap: Tensor  # from the false answers' mean to the true ones'

    def before_erasure(self, direction: Tensor) -> Tensor:
        """The direction that reads from plain states what `direction` reads from erased ones, but for a constant."""
        return direction.double() - (direction.double() @ self.gap) * self.reader


def erase(pairs: Tensor) -> Erased:
    """From pairs [n, 2, d] in float32."""
    rough = pairs.mean(dim=0)
    centred = torch.sub(pairs.transpose(0, 1), rough[:, None], out=pairs.new_empty(2, len(pairs), pairs.shape[2]))
    rest = centred.mean(dim=1)  # what rounding left of the means
    means = rough.double() + rest
    gap, rows = means[1] - means[0], centred.sub_(rest[:, None]).flatten(0, 1)
    reader = _reader(rows, gap)
    if reader.any():
        rows.addr_(rows @ reader.float(), gap.float(), alpha=-1)
    else:
        centred += (means - means.mean(dim=0))[:, None].float()
    return Erased(centred, means.mean(dim=0).float(), reader, gap)


def _reader(rows: Tensor, gap: Tensor) -> Tensor:
    """The covariance is that within each answer, plus gap·gapᵀ/4. The second term changes only the reader's length."""
    count, width = rows.shape
    within = gram(rows).double() / count
    covariance = within.addr(gap, gap, alpha=0.25)
    level = covariance.trace() / width
    # Optimal linear shrinkage (Bodnar et al., 2014) towards level·I.
    covariance.diagonal().sub_(level)
    shrinkage = ((width * level) ** 2 / count / covariance.norm() ** 2).clamp(max=1)
    if not gap.any():
        return gap
    kept, ridge = 1 - shrinkage, shrinkage * level
    within *= kept
    factor = cholesky(within, ridge + JITTER / 10 * within.diagonal())
    reader = solve(factor, gap[None])[0]
    for _ in range(MAX_REFINEMENTS):  # a residual from the rows themselves takes out the Gram matrix's rounding
        residual = gap - kept / count * (rows @ reader.float() @ rows).double() - ridge * reader
        correction = solve(factor, residual[None])[0]
        reader += correction
        if correction @ residual < 1e-9 * (reader @ gap):
            break
    separation = reader @ gap
    correlation = (separation / (1 + kept * separation / 4)).sqrt() / 4
    return reader / separation if correlation > MIN_CORRELATION else torch.zeros_like(gap)
