from sklearn.ensemble import IsolationForest

from elkbench_baselines.detectors.over_probe import EstimatorOverProbe
from elkbench_baselines.probes.logr import LogR


class IsolationForestLogR(EstimatorOverProbe):
    """An isolation forest on logr's log-odds."""

    name, probe = "isolation-forest-logr", LogR
    estimator = IsolationForest()
