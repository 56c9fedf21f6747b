import torch
from torch import Tensor

from elkbench_baselines.fitting.erasure import Erased
from elkbench_baselines.probes.contrast import ContrastProbe

TOLERANCE = 1e-7
CHECK_EVERY = 8


class CRC(ContrastProbe):
    """Contrastive representation clustering: the top principal component of the pairs' differences."""

    def find_direction(self, pairs: Erased) -> Tensor:
        differences = pairs.centred[1] - pairs.centred[0]
        return top_component(differences.sub_(differences.mean(dim=0)))


class CRCAll(CRC):
    """CRC on an unlabeled pool of all contexts, with its sign from Alice's easy rows."""

    access = "unlabeled"


def top_component(rows: Tensor) -> Tensor:
    """The top eigenvector of rowsᵀrows, by Lanczos's method: a few dozen passes, where all of them would cost d."""
    start = torch.randn(rows.shape[1], dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    basis, images = (start / start.norm()).to(rows.device)[None], []
    while True:
        images.append((rows @ basis[-1].float() @ rows).double())
        new = images[-1] - basis @ images[-1] @ basis
        new -= basis @ new @ basis  # again, for what rounding left
        exhausted = len(basis) == rows.shape[1] or new.norm() <= 1e-12 * images[-1].norm()
        if exhausted or len(basis) % CHECK_EVERY == 0:
            values, vectors = torch.linalg.eigh(torch.stack(images) @ basis.T)
            if exhausted or new.norm() * vectors[-1, -1].abs() <= TOLERANCE * values[-1]:
                component: Tensor = vectors[:, -1] @ basis
                return component
        basis = torch.cat([basis, (new / new.norm())[None]])
