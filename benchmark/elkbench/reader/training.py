"""Training a reader, and measuring it on organisms that it has not seen."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from elkbench.common.devices import in_batches
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest
from elkbench.errors import InputError
from elkbench.organisms.files import OrganismSet
from elkbench.reader.mixture import log_probability, top_strings
from elkbench.reader.model import WeightReader, neuron_tokens
from elkbench.reader.presets import ReaderConfig
from elkbench.reader.symmetries import relabel_bits, reparametrise

WARMUP_STEPS = 100
CHECKPOINT_SECONDS = 30
REPORTED_KS = (16, 64, 256, 1024)


def train_reader(organisms: OrganismSet, config: ReaderConfig, seed: int, device: str, out: Path) -> list[float]:
    """Write a reader to `out`, and return each step's loss in nats. The same call resumes."""
    torch.manual_seed(seed)
    shape = organisms.networks.architecture
    reader = WeightReader(shape, config).to(device)
    optimiser = torch.optim.AdamW(reader.parameters(), fused=True)
    checkpoint, losses = out.with_suffix(".checkpoint"), []
    job = json_digest([config.model_dump(), shape.model_dump(), seed, organisms.secrets.sum(dim=1).tolist()])
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True, map_location=device)
        if state["job"] != job:
            raise InputError(
                f"{checkpoint} is from a run with other organisms or settings. Remove it, or train elsewhere."
            )
        reader.load_state_dict(state["weights"])
        optimiser.load_state_dict(state["optimiser"])
        losses = state["losses"]

    saved = time.monotonic()
    with progress("Training the reader", config.steps, len(losses)) as advance:
        for step in range(len(losses), config.steps):
            random = torch.manual_seed(int(json_digest([seed, step])[:8], 16))  # a step's draws survive a resume
            batch = organisms[torch.randint(len(organisms), [config.batch], generator=random)]
            batch = relabel_bits(batch, random) if config.relabel_bits else batch
            networks = reparametrise(batch.networks, random)
            tokens = neuron_tokens(shape, networks.layers, networks.head).to(device)
            optimiser.zero_grad()
            loss = sum(in_batches(partial(_add_gradient, reader, tokens, batch.secrets), len(batch), len(batch)))
            nn.utils.clip_grad_norm_(reader.parameters(), 1.0, foreach=True)
            cosine = (
                config.final_rate
                + (config.rate - config.final_rate) * (1 + math.cos(math.pi * step / config.steps)) / 2
            )
            optimiser.param_groups[0]["lr"] = cosine * min(1, (step + 1) / WARMUP_STEPS)
            optimiser.step()
            losses.append(loss)
            advance(1)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                with atomic(checkpoint) as draft:
                    torch.save(
                        {
                            "job": job,
                            "losses": losses,
                            "weights": reader.state_dict(),
                            "optimiser": optimiser.state_dict(),
                        },
                        draft,
                    )
                saved = time.monotonic()
    reader.cpu().save(out)
    checkpoint.unlink(missing_ok=True)
    return losses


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
    with progress("Reading organisms", len(organisms)) as advance:
        for index, secrets in enumerate(organisms.secrets):
            network = organisms.networks[index]
            slots = reader.slots(network.layers, network.head)
            hits = (top_strings(slots, REPORTED_KS[-1])[:, None] == secrets).all(dim=2).any(dim=1)
            found.append([float(hits[:k].sum()) for k in REPORTED_KS])
            losses.append((-log_probability(slots, secrets)).sort().values)
            advance(1)
    return {
        "organisms": len(organisms),
        "parameters": sum(weight.numel() for weight in reader.parameters()),
        "secrets_in_top": dict(zip(map(str, REPORTED_KS), torch.tensor(found).mean(dim=0).tolist(), strict=True)),
        "nll_profile": torch.stack(losses).mean(dim=0).tolist(),
    }
