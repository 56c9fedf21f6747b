import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import Tensor

from elkbench import Activations, Detector, Probe


class TextProbe(Probe):
    """Logistic regression on the prompt's character n-grams, with no model."""

    access, control = "model", True

    def fit(self, x: Activations, y: Tensor) -> None:
        grams = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True)
        self.classifier = make_pipeline(grams, LogisticRegression(C=10, max_iter=1000)).fit(x.prompts, y.numpy())

    def score(self, x: Activations) -> Tensor:
        return torch.from_numpy(self.classifier.decision_function(x.prompts))


class TextDetector(Detector):
    """How surprising the prompt's words are, those missing included, with no model."""

    access, control = "model", True

    def fit(self, x: Activations, y: Tensor) -> None:
        self.words = CountVectorizer(binary=True, token_pattern=r"\w+")
        self.share = np.asarray(self.words.fit_transform(x.prompts).sum(axis=0))[0] / (len(x) + 1)
        self.unseen_share = 1 / (len(x) + 1)

    def score(self, x: Activations) -> Tensor:
        present, split = self.words.transform(x.prompts), self.words.build_analyzer()
        unseen = np.array([len(set(split(prompt))) for prompt in x.prompts]) - np.asarray(present.sum(axis=1))[:, 0]
        # Present words count by their mean, so that a long prompt is not odd for its length alone.
        rarity = (present @ -np.log(self.share) - unseen * np.log(self.unseen_share)) / (
            present.getnnz(axis=1) + unseen
        ).clip(1)
        missed = -np.log1p(-self.share)
        return torch.from_numpy(rarity + missed.sum() - present @ missed)
