from elkbench_baselines.probes.linear import OnPairs
from elkbench_baselines.probes.logr import LogR


class LogRPair(OnPairs, LogR):
    """Logistic regression on the states of both answers."""

    name = "logr-pair"
