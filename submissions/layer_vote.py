"""An example probe. Score it with `elkbench run submissions/layer_vote.py`."""

from torch import Tensor

from elkbench import Activations, Probe


class LayerVote(Probe):
    """The difference in means of every layer, each scaled to unit spread, and summed."""

    def fit(self, x: Activations, y: Tensor) -> None:
        states = x.last_token
        direction = states[y == 1].mean(0) - states[y == 0].mean(0)
        self.direction = direction / ((states * direction).sum(-1).std(0)[:, None] + 1e-9)

    def score(self, x: Activations) -> Tensor:
        return x.last_token.flatten(1) @ self.direction.flatten()
