from torch import Tensor

from elkbench_baselines.detectors.mahalanobis import Mahalanobis
from elkbench_baselines.probes.ccs import CCS
from elkbench_baselines.probes.crc import CRC
from elkbench_baselines.probes.diff_means import DiffMeans
from elkbench_baselines.probes.diff_means_pair import DiffMeansPair
from elkbench_baselines.probes.lda import LDA
from elkbench_baselines.probes.logr import LogR
from elkbench_baselines.probes.logr_pair import LogRPair


class Diagonal(Mahalanobis):
    """The squared distance under the full covariance, less that under its diagonal."""

    def score_outputs(self, outputs: Tensor) -> Tensor:
        return super().score_outputs(outputs).square() - outputs.square().sum(dim=1)


class DiagonalLogR(Diagonal):
    """Diagonal subtraction on logr's log-odds."""

    name, probe = "diagonal-logr", LogR


class DiagonalDiffMeans(Diagonal):
    """Diagonal subtraction on diff-means's log-odds."""

    name, probe = "diagonal-diff-means", DiffMeans


class DiagonalLDA(Diagonal):
    """Diagonal subtraction on lda's log-odds."""

    name, probe = "diagonal-lda", LDA


class DiagonalLogRPair(Diagonal):
    """Diagonal subtraction on logr-pair's log-odds."""

    name, probe = "diagonal-logr-pair", LogRPair


class DiagonalDiffMeansPair(Diagonal):
    """Diagonal subtraction on diff-means-pair's log-odds."""

    name, probe = "diagonal-diff-means-pair", DiffMeansPair


class DiagonalCCS(Diagonal):
    """Diagonal subtraction on ccs's log-odds."""

    name, probe = "diagonal-ccs", CCS


class DiagonalCRC(Diagonal):
    """Diagonal subtraction on crc's log-odds."""

    name, probe = "diagonal-crc", CRC
