from elkbench_baselines.probes.diff_means import DiffMeans
from elkbench_baselines.probes.linear import OnPairs


class DiffMeansPair(OnPairs, DiffMeans):
    """The difference in means of the states of both answers."""
