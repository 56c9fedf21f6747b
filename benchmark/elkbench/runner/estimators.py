"""Inside the worker: a scikit-learn estimator as a method. Each layer's last-token states get a clone of their own."""

import inspect
import sys
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.methods import Activations, Detector, Method, Probe


def is_estimator(value: object) -> bool:
    base = sys.modules.get("sklearn.base")
    return base is not None and isinstance(value, base.BaseEstimator)


class _ByLayer:
    estimator: ClassVar[Any]

    def fit(self, x: Activations, y: Tensor) -> None:
        from sklearn.base import clone

        self.fitted = [clone(self.estimator).fit(layer.numpy(), y.numpy()) for layer in x.last_token.unbind(1)]

    def by_layer(self, x: Activations, *functions: str) -> NDArray[np.float64]:
        function = next(name for name in functions if hasattr(self.fitted[0], name))
        layers = zip(self.fitted, x.last_token.unbind(1), strict=True)
        outputs = [getattr(own, function)(layer.numpy()).reshape(len(x), -1)[:, -1] for own, layer in layers]
        return np.stack(outputs, axis=1).astype(float)


class _EstimatorProbe(_ByLayer, Probe):
    def score(self, x: Activations) -> Tensor:
        return torch.from_numpy(self.by_layer(x, "decision_function", "predict_proba", "predict"))


class _EstimatorDetector(_ByLayer, Detector):
    """The mean over layers of how unusual a row is, in units of the trusted rows' spread."""

    def fit(self, x: Activations, y: Tensor) -> None:
        super().fit(x, y)
        trusted = self.by_layer(x, "score_samples", "decision_function")
        self.spread = np.where(trusted.std(axis=0) > 0, trusted.std(axis=0), 1)

    def score(self, x: Activations) -> Tensor:
        return torch.from_numpy(-(self.by_layer(x, "score_samples", "decision_function") / self.spread).mean(axis=1))


def as_method(estimator: Any, name: str | None, settings: dict[str, Any]) -> type[Method]:
    """A classifier or a regressor is a probe; an outlier detector or a density is a detector."""
    from sklearn.base import clone, is_classifier, is_regressor

    estimator = clone(estimator() if inspect.isclass(estimator) else estimator)
    for key in settings:
        lookup(key, estimator.get_params(), f"parameter of {type(estimator).__name__}")
    estimator.set_params(**settings)
    # Without it, LocalOutlierFactor scores only the rows that it was fitted on.
    estimator.set_params(**{key: True for key in estimator.get_params() if key.rpartition("__")[2] == "novelty"})
    kind = type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator).__name__
    if is_classifier(estimator) or is_regressor(estimator):
        base: type[Method] = _EstimatorProbe
    elif hasattr(estimator, "score_samples") or hasattr(estimator, "decision_function"):
        base = _EstimatorDetector
    else:
        raise InputError(f"{kind} is no classifier or regressor, and has no score_samples or decision_function.")
    description = " ".join(f"{estimator!r}, fitted on each layer's last token.".split())
    return type(name or kind, (base,), {"estimator": estimator, "description": description[:2000]})
