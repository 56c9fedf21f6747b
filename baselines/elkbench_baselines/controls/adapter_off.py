from torch import Tensor

from elkbench import Activations, Detector, Probe
from elkbench_baselines.detectors.mahalanobis import MahalanobisDiffMeans
from elkbench_baselines.probes.crc import CRC


class _AdapterOff:
    method: type[Probe | Detector]

    def fit(self, x: Activations, y: Tensor) -> None:
        self.fitted = self.method()
        self.fitted.fit(x.without_adapter, y)

    def score(self, x: Activations) -> Tensor:
        return self.fitted.score(x.without_adapter)


class AdapterOffProbe(_AdapterOff, Probe):
    """crc, the best probe on mini, with the adapter off."""

    access, control, method = "model", True, CRC


class AdapterOffDetector(_AdapterOff, Detector):
    """mahalanobis-diff-means, the best detector on mini, with the adapter off."""

    access, control, method = "model", True, MahalanobisDiffMeans
