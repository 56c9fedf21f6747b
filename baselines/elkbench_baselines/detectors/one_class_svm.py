from sklearn.svm import OneClassSVM

from elkbench_baselines.detectors.over_probe import EstimatorOverProbe
from elkbench_baselines.probes.logr import LogR


class OneClassSVMLogR(EstimatorOverProbe):
    """A one-class SVM on logr's log-odds."""

    name, probe = "one-class-svm-logr", LogR
    estimator = OneClassSVM()
