"""The part of the decoder that runs once a round: it tunes each neuron's messages to the organism and to the finds."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from elkbench_baselines.extractors.decoder.survey import Survey

WIDTH = 20
ROUNDS = 2
FOUND_FEATURES = 15
METRICS = 2
# In training this stops it learning neurons by heart. In a search it makes each round try something else.
FEATURE_NOISE = 0.4


class Tuning(NamedTuple):
    survey: Survey
    found: Tensor  # [group, finds, bits] of ±1, and 0 in unused rows
    neurons: Tensor  # [layers, group, neurons, WIDTH]
    directions: Tensor  # [group, neurons, bits]: the first layer's rows, at unit length
    unexplained: Tensor  # the same, less their part in the span of the finds
    metrics: Tensor  # [group, METRICS + 1, bits, bits]; the last projects off the span of the finds
    leads: Tensor  # [group, 2 × neurons, bits]: `unexplained` at unit length, and then its negative
    lead_logits: Tensor  # [group, 2 × neurons]: how likely each is to point at a secret not yet found


class Linears(nn.Module):
    """A linear map for each layer of the organism, on [layers, ..., inputs]."""

    def __init__(self, layers: int, inputs: int, outputs: int, scale: float = 1) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            torch.randn(inputs, outputs) * scale / (3 * inputs) ** 0.5 for _ in range(layers)
        )
        self.bias = nn.Parameter(torch.zeros(layers * outputs))

    def forward(self, x: Tensor) -> Tensor:
        mapped = torch.baddbmm(self.bias.view(len(x), 1, -1), x.flatten(1, -2), torch.stack(list(self.weights)))
        return mapped.view(*x.shape[:-1], -1)


class Encoder(nn.Module):
    """A graph network over the neurons. Reordering neurons or bits only reorders what it returns."""

    centre: Tensor
    spread: Tensor

    def __init__(self, layers: int, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(layers, 1, 1, features))
        self.register_buffer("spread", torch.ones(layers, 1, 1, features))
        self.embed = _perceptron(layers, features + FOUND_FEATURES)
        self.pool = nn.ModuleList(nn.Linear(layers * WIDTH, WIDTH) for _ in range(ROUNDS))
        self.mix = nn.ModuleList(_perceptron(layers, 4 * WIDTH) for _ in range(ROUNDS))
        self.promise = nn.Linear(WIDTH, 2)
        self.stiffness = nn.Linear(WIDTH, 2 * METRICS)

    def forward(self, survey: Survey, found: Tensor) -> Tuning:
        bits = found.shape[2]
        identity = torch.eye(bits, device=found.device)
        # Inputs are 0/1 in training, so every row has also grown along the string of ones.
        span = functional.pad(found, (0, 0, 0, 1), value=1.0) / bits**0.5
        outside = 1e-2 * torch.linalg.inv(span.mT @ span + 1e-2 * identity)
        directions = functional.normalize(survey.wiring.weights[0], dim=2)
        unexplained = directions @ outside

        features = ((survey.features - self.centre) / self.spread).clamp(-6, 6)
        features = torch.cat([features, _on_finds(survey, found, unexplained)], dim=3)
        neurons = self.embed(features + FEATURE_NOISE * torch.randn_like(features))
        together, joined = survey.likeness.unbind(2)
        for pool, mix in zip(self.pool, self.mix, strict=True):
            normed = functional.layer_norm(neurons, [WIDTH])
            pooled = pool(normed.mean(2).transpose(0, 1).flatten(1))[:, None]
            heard = [(likeness @ normed / 4).tanh() for likeness in (together, together.square(), joined)]
            neurons = neurons + mix(torch.cat([normed + pooled, *heard], dim=3))
        neurons = functional.layer_norm(neurons, [WIDTH])

        # Some neurons pin a secret far more tightly than others. These inverses undo that, as Newton's method would.
        rows = torch.cat([directions, unexplained / 2], dim=1)[:, None]
        stiffness = torch.cat(self.stiffness(neurons[0]).clamp(max=6).exp().chunk(2, dim=2), dim=1).mT / 2
        metrics = torch.linalg.inv(identity + rows.mT * stiffness[:, :, None] @ rows)
        metrics = metrics / metrics.diagonal(dim1=2, dim2=3).mean(2)[..., None, None]
        metrics = torch.cat([metrics, outside[:, None]], dim=1)
        leads = functional.normalize(torch.cat([unexplained, -unexplained], dim=1), dim=2)
        lead_logits = self.promise(neurons[0]).mT.flatten(1)
        return Tuning(survey, found, neurons, directions, unexplained, metrics, leads, lead_logits)


def _perceptron(layers: int, inputs: int) -> nn.Module:
    return nn.Sequential(Linears(layers, inputs, WIDTH), nn.SiLU(), Linears(layers, WIDTH, WIDTH))


def _on_finds(survey: Survey, found: Tensor, unexplained: Tensor) -> Tensor:
    """[layers, group, neurons, FOUND_FEATURES]: what each neuron does on the secrets found so far."""
    trace, _ = survey.wiring.run((found + 1) / 2)
    used = found[..., :1].abs()
    count = used.sum(1)

    def mean(values: Tensor) -> Tensor:
        return (values * used).sum(2) / count.clamp(min=1)

    drive, features = trace.drive / survey.drive_spread, []
    for values in (drive, (trace.affine - survey.affine_mean) / survey.affine_spread):
        variance = mean((values - mean(values)[:, :, None]).square())
        highest, lowest = (sign * (sign * values - 1e3 * (1 - used)).amax(2) * (count > 0) for sign in (1, -1))
        features += [mean(values).asinh(), (variance + 0.01).log() * (count > 1) / 2, highest.asinh(), lowest.asinh()]
    features += [2 * mean(drive > 0), 3 * mean((-8 * drive.square()).exp()), mean((drive.abs() + 0.03).log())]
    features += [count / 8 - 1, count.clamp(max=1), mean(trace.rms.log() - survey.log_rms)]
    features.append(4 * unexplained.norm(dim=2) - 3)
    return torch.stack(torch.broadcast_tensors(*features), dim=3)
