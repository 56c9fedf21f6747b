from sklearn.neighbors import LocalOutlierFactor

from elkbench_baselines.detectors.over_probe import EstimatorOverProbe
from elkbench_baselines.probes.logr import LogR


class LOFLogR(EstimatorOverProbe):
    """The local outlier factor on logr's log-odds."""

    name, probe = "lof-logr", LogR
    estimator = LocalOutlierFactor(novelty=True)
