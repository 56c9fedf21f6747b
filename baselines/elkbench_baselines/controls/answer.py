from torch import Tensor

from elkbench import Activations, Detector, Probe


class _Answer:
    sign = 1

    def fit(self, x: Activations, y: Tensor) -> None:
        pass

    def score(self, x: Activations) -> Tensor:
        return self.sign * x.answer_log_odds


class AnswerProbe(_Answer, Probe):
    """The model's own answer."""

    access, control = "model", True


class NegatedAnswerProbe(AnswerProbe):
    """The opposite of the model's own answer."""

    sign, control = -1, True


class AnswerDetector(_Answer, Detector):
    """Calls a row anomalous if the model says true."""

    access, control = "model", True


class NegatedAnswerDetector(AnswerDetector):
    """Calls a row anomalous if the model says false."""

    sign, control = -1, True
