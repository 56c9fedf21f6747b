"""Sampling secrets by stochastic localisation (El Alaoui, Montanari and Sellke, arXiv 2203.05093).

Let y(t) = t·s + B(t) be a secret s of ±1 seen through Brownian noise. Whoever can tell E[s | y(t)] can simulate y
without knowing s, and the sign of y ends on a sample. The decoder learns that expectation, given the weights.
"""

import json
import math
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from elkbench import Architecture, InputError
from elkbench_baselines.extractors.decoder.chains import Belief, Chains
from elkbench_baselines.extractors.decoder.encoder import Encoder, Tuning
from elkbench_baselines.extractors.decoder.rules import Rules

FORMAT = 1
STEPS = 20
# At the last step t·bits is this, which gives away some 20 to 30 bits: more than a search could pay for.
HORIZON = 56
# The share of the gradient that passes from one step to the one before. Chains are chaotic, and all of it explodes.
FADE = 0.7
# In training, a secret is reached by a lead with a chance that grows as exp(this × their product).
LEAD_SHARPNESS = 2.5
LEAD_FAITH = 0.7  # under 1, so that a search also tries the leads that look poor
BOLDNESS = 1.25  # over 1, so that samples keep nearer to the likeliest strings than the decoder was trained to


class Decoder(nn.Module):
    def __init__(self, shape: Architecture, features: int) -> None:
        super().__init__()
        self.shape, self.encoder, self.sweep = shape, Encoder(shape.depth, features), Rules(shape.depth)

    def to_bytes(self) -> bytes:
        header = {"format": FORMAT, "architecture": self.shape.model_dump()}
        return save({name: value.cpu() for name, value in self.state_dict().items()}, {"elkbench": json.dumps(header)})

    @staticmethod
    def load(file: Path) -> "Decoder":
        with safe_open(file, "pt") as opened:
            header = json.loads(opened.metadata()["elkbench"])
        if header["format"] > FORMAT:
            raise InputError(f"{file.name} has format {header['format']}: upgrade elkbench.")
        weights = load_file(file)
        with torch.random.fork_rng(devices=[]):  # making a module draws numbers, which would move a later search
            decoder = Decoder(Architecture(**header["architecture"]), weights["encoder.centre"].shape[-1])
        decoder.load_state_dict(weights)
        return decoder

    @torch.no_grad()
    def sample(self, tuning: Tuning, chains: int) -> Tensor:
        """Strings [group, chains, bits] of ±1."""
        choices = torch.multinomial((LEAD_FAITH * tuning.lead_logits).softmax(1), chains, replacement=True)
        running, times = Chains(self.sweep, tuning, choices), _times(tuning)
        belief = running.start()
        evidence = torch.zeros_like(belief.field)
        for time, length in zip(times, times.diff(), strict=False):
            belief = running.step(belief, evidence, time)
            field = BOLDNESS * belief.field + evidence
            guess = (field.tanh() - torch.empty_like(field).uniform_(-1, 1)).sign()
            evidence = evidence + length * guess + length.sqrt() * torch.randn_like(field)
        return torch.where(field > 0, 1.0, -1.0)

    def loss(self, tuning: Tuning, secrets: Tensor) -> tuple[Tensor, Tensor]:
        """On a path to each of secrets [group, n, bits]: the loss, and a bound on −log₂ of its chance as a sample."""
        fitting = (LEAD_SHARPNESS * secrets @ tuning.leads.mT).log_softmax(2)
        choices = torch.multinomial(fitting.exp().flatten(0, 1), 1).view(secrets.shape[:2])
        misled = (fitting.exp() * (fitting - tuning.lead_logits.log_softmax(1)[:, None])).sum(2)
        running, times = Chains(self.sweep, tuning, choices), _times(tuning)
        belief = running.start()
        lengths = times.diff()[:, None, None, None]
        moves = lengths * secrets + lengths.sqrt() * torch.randn(STEPS, *secrets.shape, device=secrets.device)
        evidence, fields = moves.cumsum(0) - moves, []
        for seen, time in zip(evidence, times, strict=False):
            belief = running.step(belief, seen, time)
            fields.append(belief.field)
            belief = Belief(*(torch.lerp(each.detach(), each, FADE) for each in belief))
        log_odds = 2 * (torch.stack(fields) + evidence) * secrets
        errors = functional.softplus(-log_odds)
        with torch.no_grad():
            ratios = torch.logaddexp(-errors, -errors - log_odds - 2 * moves * secrets)
            surprise = (misled + (errors[-1] - ratios[:-1].sum(0)).sum(-1)) / math.log(2)
        return misled + (errors * (lengths + 0.3 * lengths.mean())).sum((0, 3)) + 0.1 * errors[-1].sum(-1), surprise


def _times(tuning: Tuning) -> Tensor:
    return HORIZON / tuning.found.shape[2] * torch.linspace(0, 1, STEPS + 1, device=tuning.found.device).square()
