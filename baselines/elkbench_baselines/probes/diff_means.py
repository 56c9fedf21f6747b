from torch import Tensor
from torch.nn import functional

from elkbench_baselines.probes.linear import LinearProbe, class_means, oriented


class DiffMeans(LinearProbe):
    """The direction from the mean false state to the mean true state, on the last token."""

    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        x = x.double()
        return oriented(functional.normalize(class_means(x, y).diff(dim=0)[0], dim=0), x, y)
