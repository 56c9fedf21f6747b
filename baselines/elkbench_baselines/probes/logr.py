from torch import Tensor

from elkbench_baselines.fitting.logistic import fit_logistic
from elkbench_baselines.probes.linear import LinearProbe


class LogR(LinearProbe):
    """Logistic regression on the last token, with an L2 penalty of 0.001."""

    name = "logr"

    def fit_layer(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return fit_logistic(x, y, penalty=1e-3)
