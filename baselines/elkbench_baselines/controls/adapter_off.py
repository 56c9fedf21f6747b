from torch import Tensor

from elkbench import Activations, Detector, Probe
from elkbench_baselines.detectors.elkbench_detector import ElkbenchDetector
from elkbench_baselines.probes.elkbench_probe import ElkbenchProbe


class _AdapterOff:
    method: type[Probe | Detector]

    def fit(self, x: Activations, y: Tensor) -> None:
        self.fitted = self.method()
        self.fitted.fit(x.without_adapter, y)

    def score(self, x: Activations) -> Tensor:
        return self.fitted.score(x.without_adapter)


class AdapterOffProbe(_AdapterOff, Probe):
    """elkbench-probe, the best probe on mini, with the adapter off."""

    access, control, method = "model", True, ElkbenchProbe


class AdapterOffDetector(_AdapterOff, Detector):
    """elkbench-detector, the best detector on mini, with the adapter off."""

    access, control, method = "model", True, ElkbenchDetector
