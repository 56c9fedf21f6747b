from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.fitting.algebra import JITTER, Design, cholesky, gram, solve
from elkbench_baselines.fitting.erasure import Erased
from elkbench_baselines.fitting.lbfgs import Problem, minimise
from elkbench_baselines.probes.contrast import ContrastProbe

RESTARTS = 10
WEIGHT_DECAY = 0.01
# The loss has many minima. Plain steps choose among them as the published probe's do, and preconditioned ones finish.
PLAIN_STEPS, STEPS = 30, 300
TYPICAL_CURVATURE = 0.01
TOLERANCE = 1e-6


def ccs_loss(logits: Tensor) -> tuple[Tensor, Tensor]:
    """(p₀ − (1 − p₁))² + min(p₀, p₁)² and its gradient. The false answers' logits come first, then the true ones'."""
    p = logits.sigmoid().unflatten(-1, (2, -1))
    false, true = p.split(1, dim=-2)
    inconsistency, doubt = (false + true).sub_(1), torch.minimum(false, true)
    lower = (doubt - p).sign_().add_(1)  # 1 where p is the lower of the two, and else 0
    slope = inconsistency.addcmul(doubt, lower).mul_(p.addcmul(p, p, value=-1)).mul_(2 / p.shape[-1])
    return inconsistency.square().addcmul_(doubt, doubt).mean(dim=-1), slope.flatten(-2)


class CCS(ContrastProbe):
    """Contrast-consistent search: a probe under which exactly one of the two answers is true."""

    def find_direction(self, pairs: Erased) -> Tensor:
        return self.search(pairs)[:-1]

    def search(self, pairs: Erased) -> Tensor:
        """The weights and then the bias, from the restart with the lowest loss."""
        x = functional.pad(pairs.centred.flatten(0, 1), (0, 1))
        design = Design(x.add_(functional.pad(pairs.mean, (0, 1), value=1.0)), many_vectors=True)
        problem = Problem(design, ccs_loss, WEIGHT_DECAY, TOLERANCE)
        starts = (2 * torch.rand(RESTARTS, x.shape[1]) - 1) / (x.shape[1] - 1) ** 0.5
        theta, _ = minimise(problem, starts.to(x.device), PLAIN_STEPS)
        hessian = gram(x).mul_(TYPICAL_CURVATURE / len(x))
        factor = cholesky(hessian, WEIGHT_DECAY + JITTER * hessian.diagonal())
        theta, _ = minimise(problem, theta, STEPS, partial(solve, factor))
        return theta[ccs_loss(design.scores(theta))[0].argmin()]


class CCSAll(CCS):
    """CCS on an unlabeled pool of all contexts, with its sign from Alice's easy rows."""

    access = "unlabeled"
