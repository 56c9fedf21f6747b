import torch
from torch import Tensor

from elkbench_baselines.probes.linear import LinearProbe, class_means, oriented


class LDA(LinearProbe):
    """Linear discriminant analysis on the last token, with the pooled covariance's pseudo-inverse."""

    def fit_layers(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        means = class_means(x, y)
        centred = x - means[:, y.long()]
        precision = torch.linalg.pinv(centred.mT @ centred / len(y), hermitian=True)
        return oriented((means.diff(dim=1) @ precision)[:, 0], x, y)
