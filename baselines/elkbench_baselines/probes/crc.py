import torch
from torch import Tensor

from elkbench_baselines.probes.contrast import ContrastProbe


class CRC(ContrastProbe):
    """Contrastive representation clustering: the top principal component of the pairs' differences."""

    def find_directions(self, pairs: Tensor) -> Tensor:
        differences = pairs[:, :, 1] - pairs[:, :, 0]
        centred = differences - differences.mean(dim=1, keepdim=True)
        components: Tensor = torch.linalg.eigh(centred.mT @ centred).eigenvectors
        return components[..., -1]


class CRCAll(CRC):
    """CRC on an unlabeled pool of all contexts, with its sign from Alice's easy rows."""

    access = "unlabeled"
