import torch
from torch import Tensor
from torch.nn import functional

from elkbench import Activations, Probe


class AttentionProbe(Probe):
    """A learnt query picks among the middle layer's tokens, and a linear probe reads their weighted mean."""

    epochs = 20

    def fit(self, x: Activations, y: Tensor) -> None:
        self.layer = (x.layers + 1) // 2
        means = x.read("residual", [self.layer], positions="mean")[:, 0]
        self.centre = means.mean(0)
        self.query_and_probe = torch.nn.Linear(x.width, 2)
        optimiser = torch.optim.AdamW(self.query_and_probe.parameters(), lr=3e-3, weight_decay=0.1)
        values, mask = x.read("residual", [self.layer], positions="all")
        for _ in range(self.epochs):
            for rows in torch.randperm(len(x)).split(64):
                optimiser.zero_grad()
                logits = self.logits(values[rows], mask[rows])
                functional.binary_cross_entropy_with_logits(logits, y[rows].float()).backward()
                optimiser.step()

    def logits(self, values: Tensor, mask: Tensor) -> Tensor:
        tokens = functional.layer_norm(values[:, 0] - self.centre, self.centre.shape)
        attention, readings = self.query_and_probe(tokens).unbind(-1)
        return torch.sum(attention.masked_fill(~mask, -torch.inf).softmax(-1) * readings, dim=-1)

    @torch.no_grad()
    def score(self, x: Activations) -> Tensor:
        reads = (part.read("residual", [self.layer], positions="all") for part in x.batches(256))
        return torch.cat([self.logits(*tokens) for tokens in reads])
