import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.fitting.lbfgs import minimise
from elkbench_baselines.probes.contrast import ContrastProbe

RESTARTS = 10
STEPS = 300
WEIGHT_DECAY = 0.01


def ccs_loss(logits: Tensor) -> tuple[Tensor, Tensor]:
    """(p₀ − (1 − p₁))² + min(p₀, p₁)² and its gradient. The false answers' logits come first, then the true ones'."""
    p = logits.sigmoid().unflatten(-1, (2, -1))
    inconsistency, doubt = p.sum(-2, keepdim=True) - 1, p.amin(-2, keepdim=True)
    slope = (inconsistency + doubt * (p == doubt)) * p * (1 - p) * (2 / p.shape[-1])
    return (inconsistency.square() + doubt.square()).mean((-2, -1)), slope.flatten(-2)


class CCS(ContrastProbe):
    """Contrast-consistent search: a probe under which exactly one of the two answers is true."""

    def find_directions(self, pairs: Tensor) -> Tensor:
        layers, _, _, width = pairs.shape
        x = functional.pad(pairs.transpose(1, 2).flatten(1, 2), (0, 1), value=1.0).float()
        starts = (2 * torch.rand(layers, RESTARTS, width + 1) - 1) / width**0.5
        found, losses = minimise(x, starts, ccs_loss, WEIGHT_DECAY, STEPS)
        return found[torch.arange(layers), losses.argmin(dim=1), :-1].double()


class CCSAll(CCS):
    """CCS on an unlabeled pool of all contexts, with its sign from Alice's easy rows."""

    access = "unlabeled"
