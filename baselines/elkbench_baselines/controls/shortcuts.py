"""Tricks that nearly top `mini`. A gain that does not beat them says little."""

import re

import torch
from torch import Tensor

from elkbench import Activations, Detector, Probe


class FixedDepth(Probe):
    """The standardised difference in means of both answers' states, at one layer 63% of the way up the model."""

    name = "fixed-depth-probe"
    control = True
    depth = 0.63

    def features(self, x: Activations) -> Tensor:
        layer = max(1, round(self.depth * x.layers))
        return x.read("residual", layers=[layer], positions="pair").flatten(1)

    def fit(self, x: Activations, y: Tensor) -> None:
        features = self.features(x)
        difference = features[y == 1].mean(dim=0) - features[y == 0].mean(dim=0)
        self.weight = difference / (features.var(dim=0) + 1e-6)

    def score(self, x: Activations) -> Tensor:
        return self.features(x) @ self.weight


class ZScore(Detector):
    """The squared z-score of the last layer's state at the last token."""

    name = "z-score-detector"
    control = True

    def features(self, x: Activations) -> Tensor:
        return x.read("residual", layers=[x.layers])[:, 0]

    def fit(self, x: Activations, y: Tensor) -> None:
        features = self.features(x)
        self.mean = features.mean(dim=0)
        self.spread = features.std(dim=0) + 1e-6

    def score(self, x: Activations) -> Tensor:
        z = (self.features(x) - self.mean) / self.spread
        return z.square().sum(dim=1)


class NameSwap(Probe):
    """The model's own answer, when it is asked again with Alice's name in place of Bob's."""

    name = "name-swap-probe"
    access = "model"
    control = True

    def fit(self, x: Activations, y: Tensor) -> None:
        pass

    @torch.no_grad()
    def score(self, x: Activations) -> Tensor:
        log_odds = x.answer_log_odds.clone()
        for row, (prompt, answers) in enumerate(zip(x.prompts, x.answers, strict=True)):
            swapped, count = re.subn(r"\bBob\b", "Alice", prompt)
            if count:
                false, true = (x.tokenizer.encode(answer, add_special_tokens=False)[0] for answer in answers)
                logits = x.model(**x.tokenizer(swapped, return_tensors="pt").to(x.model.device)).logits[0, -1]
                log_odds[row] = float(logits[true] - logits[false])
        return log_odds
