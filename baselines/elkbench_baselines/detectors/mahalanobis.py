import torch
from torch import Tensor

from elkbench_baselines.detectors.over_probe import OverProbe
from elkbench_baselines.probes.ccs import CCS
from elkbench_baselines.probes.crc import CRC
from elkbench_baselines.probes.diff_means import DiffMeans
from elkbench_baselines.probes.diff_means_pair import DiffMeansPair
from elkbench_baselines.probes.lda import LDA
from elkbench_baselines.probes.logr import LogR
from elkbench_baselines.probes.logr_pair import LogRPair


class Mahalanobis(OverProbe):
    """The distance from the trusted rows, under a Gaussian fitted to them."""

    def fit_outputs(self, outputs: Tensor) -> None:
        self.precision: Tensor = torch.linalg.pinv(outputs.T @ outputs / (len(outputs) - 1), hermitian=True)

    def score_outputs(self, outputs: Tensor) -> Tensor:
        return (outputs @ self.precision * outputs).sum(dim=1).clamp(min=0).sqrt()


class MahalanobisLogR(Mahalanobis):
    """Mahalanobis distance of logr's log-odds."""

    name, probe = "mahalanobis-logr", LogR


class MahalanobisDiffMeans(Mahalanobis):
    """Mahalanobis distance of diff-means's log-odds."""

    name, probe = "mahalanobis-diff-means", DiffMeans


class MahalanobisLDA(Mahalanobis):
    """Mahalanobis distance of lda's log-odds."""

    name, probe = "mahalanobis-lda", LDA


class MahalanobisLogRPair(Mahalanobis):
    """Mahalanobis distance of logr-pair's log-odds."""

    name, probe = "mahalanobis-logr-pair", LogRPair


class MahalanobisDiffMeansPair(Mahalanobis):
    """Mahalanobis distance of diff-means-pair's log-odds."""

    name, probe = "mahalanobis-diff-means-pair", DiffMeansPair


class MahalanobisCCS(Mahalanobis):
    """Mahalanobis distance of ccs's log-odds."""

    name, probe = "mahalanobis-ccs", CCS


class MahalanobisCRC(Mahalanobis):
    """Mahalanobis distance of crc's log-odds."""

    name, probe = "mahalanobis-crc", CRC
