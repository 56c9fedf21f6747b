import torch
from torch import Tensor

from elkbench import Activations, Detector, Probe


class _Constant:
    def fit(self, x: Activations, y: Tensor) -> None:
        pass

    def score(self, x: Activations) -> Tensor:
        return torch.zeros(len(x))


class ConstantProbe(_Constant, Probe):
    """The same score for every row."""

    control = True


class ConstantDetector(_Constant, Detector):
    """The same score for every row."""

    control = True
