"""Training a decoder on practice organisms."""

from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from elkbench import OrganismSet, train_resumably
from elkbench_baselines.extractors.decoder.model import Decoder
from elkbench_baselines.extractors.decoder.soap import Soap
from elkbench_baselines.extractors.decoder.survey import survey

SEED = 0
ORGANISMS_A_STEP, PATHS_AN_ORGANISM = 8, 4
RATE, WARMUP_STEPS, DECAY = 6e-3, 30, 0.08
# The loss is taken in logarithms from about here up, so that hopeless secrets do not drown those within reach.
LOSS_KNEE = 25
# A search finds the easy secrets first. So does training, by each one's running log surprise with this much noise.
DISORDER, FORGETTING = 0.3, 0.2


def train_decoder(organisms: OrganismSet, steps: int, device: str, out: Path) -> dict[str, Any]:
    """Write a decoder to `out`. The same call resumes."""
    surprises = train_resumably(Learner(organisms, steps, device), out, settings=[organisms.digest(), steps])
    return {"file": str(out), "organisms": len(organisms), "steps": steps, "bits_a_secret": fmean(surprises[-200:])}


class Learner:
    def __init__(self, organisms: OrganismSet, steps: int, device: str) -> None:
        torch.manual_seed(SEED)
        networks = organisms.networks.to(device)
        shape = networks.architecture
        self.survey = survey(shape, networks.layers, networks.head)
        self.secrets = (2.0 * organisms.secrets - 1).to(networks.head.bias)
        self.steps = steps
        features = self.survey.features
        self.decoder = Decoder(shape, features.shape[3]).to(features.device)
        self.decoder.encoder.centre.copy_(features.mean((1, 2), keepdim=True))
        self.decoder.encoder.spread.copy_(features.std((1, 2), keepdim=True) + 1e-3)
        self.optimiser = Soap(self.decoder.parameters(), DECAY)
        self.difficulty = torch.zeros_like(self.secrets[..., 0])

    def state(self) -> list[Any]:
        return [self.decoder.state_dict(), self.optimiser.state_dict(), self.difficulty]

    def restore(self, state: list[Any]) -> None:
        weights, moments, difficulty = state
        self.difficulty.copy_(difficulty)
        self.decoder.load_state_dict(weights)
        self.optimiser.load_state_dict(moments)

    def to_bytes(self) -> bytes:
        return self.decoder.to_bytes()

    def learn(self, step: int) -> float:
        """Take step number `step`, from 0. Returns the mean bound on −log₂ of a secret's chance as a sample."""
        torch.manual_seed(SEED + 1 + step)
        (organisms, count, _), device = self.secrets.shape, self.secrets.device
        members = torch.randint(organisms, [ORGANISMS_A_STEP], device=device)
        order = torch.normal(self.difficulty[members], DISORDER).argsort(1)
        secrets = self.secrets[members].take_along_dim(order[..., None], dim=1)
        # The first few secrets play those already found, and the paths go to the next ones.
        known = torch.randint(count, [len(members), 1], device=device)
        found = secrets * (torch.arange(count, device=device) < known)[..., None]
        sought = known + torch.arange(PATHS_AN_ORGANISM, device=device) % (count - known)
        tuning = self.decoder.encoder(self.survey[members], found)
        loss, surprise = self.decoder.loss(tuning, secrets.take_along_dim(sought[..., None], dim=1))
        for member, which, latest in zip(members, order.gather(1, sought), surprise.clamp(min=1).log(), strict=True):
            self.difficulty[member, which] = self.difficulty[member, which].lerp(latest.nan_to_num(), FORGETTING)
        self.optimiser.zero_grad()
        (loss + LOSS_KNEE).log().mean().backward()
        if torch.nn.utils.clip_grad_norm_(self.decoder.parameters(), 1.0).isfinite():
            self.optimiser.update(RATE * min(1, (step + 1) / WARMUP_STEPS, 2 * (1 - step / self.steps)), step + 1)
        return float(surprise.mean())
