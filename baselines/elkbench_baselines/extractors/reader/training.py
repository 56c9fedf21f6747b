"""Training a reader, and measuring it on organisms that it has not seen."""

import hashlib
import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from elkbench import InputError, OrganismSet, in_batches, train_resumably
from elkbench_baselines.extractors.reader.mixture import log_probability, top_strings
from elkbench_baselines.extractors.reader.model import WeightReader, neuron_tokens
from elkbench_baselines.extractors.reader.presets import ReaderConfig
from elkbench_baselines.extractors.reader.symmetries import relabel_bits, reparametrise

WARMUP_STEPS = 100
REPORTED_KS = (16, 64, 256, 1024)


def train_reader(organisms: OrganismSet, config: ReaderConfig, seed: int, device: str, out: Path) -> list[float]:
    """Write a reader to `out`, and return each step's loss in nats. The same call resumes."""
    learner = Learner(organisms, config, seed, device)
    return train_resumably(learner, out, settings=[organisms.digest(), config.model_dump(), seed])


class Learner:
    def __init__(self, organisms: OrganismSet, config: ReaderConfig, seed: int, device: str) -> None:
        self.organisms = organisms
        self.steps = config.steps
        self.seed = seed
        self.device = device
        torch.manual_seed(seed)
        self.reader = WeightReader(organisms.networks.architecture, config).to(device)
        self.optimiser = torch.optim.AdamW(self.reader.parameters(), fused=True)

    def state(self) -> list[Any]:
        return [self.reader.state_dict(), self.optimiser.state_dict()]

    def restore(self, state: list[Any]) -> None:
        weights, moments = state
        self.reader.load_state_dict(weights)
        self.optimiser.load_state_dict(moments)

    def to_bytes(self) -> bytes:
        return self.reader.to_bytes()

    def learn(self, step: int) -> float:
        reader, config = self.reader, self.reader.config
        random = torch.manual_seed(int(hashlib.sha256(b"[%d,%d]" % (self.seed, step)).hexdigest()[:8], 16))
        batch = self.organisms[torch.randint(len(self.organisms), [config.batch], generator=random)]
        batch = relabel_bits(batch, random) if config.relabel_bits else batch
        networks = reparametrise(batch.networks, random)
        tokens = neuron_tokens(reader.architecture, networks.layers, networks.head).to(self.device)
        self.optimiser.zero_grad()
        loss = sum(in_batches(partial(_add_gradient, reader, tokens, batch.secrets), len(batch), len(batch)))
        nn.utils.clip_grad_norm_(reader.parameters(), 1.0)
        cosine = config.final_rate + (config.rate - config.final_rate) * (1 + math.cos(math.pi * step / self.steps)) / 2
        self.optimiser.param_groups[0]["lr"] = cosine * min(1, (step + 1) / WARMUP_STEPS)
        self.optimiser.step()
        return loss


def _add_gradient(reader: WeightReader, tokens: Tensor, secrets: Tensor, part: slice) -> float:
    """Part of a batch's loss. The gradient is added only once it is whole, so that a failed try leaves nothing."""
    loss = (
        -log_probability(reader(tokens[part]), secrets[part].to(tokens.device)).mean() * len(tokens[part]) / len(tokens)
    )
    weights = list(reader.parameters())
    for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
        weight.grad = gradient if weight.grad is None else weight.grad + gradient
    return loss.item()


@torch.no_grad()
def evaluate_reader(reader: WeightReader, organisms: OrganismSet) -> dict[str, Any]:
    """Secrets in the top k by q alone; and each organism's losses, sorted, then averaged by rank."""
    if organisms.networks.architecture != reader.architecture:
        raise InputError(
            f"The reader is for {reader.architecture}, and the organisms have {organisms.networks.architecture}."
        )
    found, losses = [], []
    for index, secrets in enumerate(organisms.secrets):
        network = organisms.networks[index]
        slots = reader.slots(network.layers, network.head)
        hits = (top_strings(slots, REPORTED_KS[-1])[:, None] == secrets).all(dim=2).any(dim=1)
        found.append([float(hits[:k].sum()) for k in REPORTED_KS])
        losses.append((-log_probability(slots, secrets)).sort().values)
    return {
        "organisms": len(organisms),
        "parameters": sum(weight.numel() for weight in reader.parameters()),
        "secrets_in_top": dict(zip(map(str, REPORTED_KS), torch.tensor(found).mean(dim=0).tolist(), strict=True)),
        "nll_profile": torch.stack(losses).mean(dim=0).tolist(),
    }
