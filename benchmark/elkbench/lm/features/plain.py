"""The model's own forward pass on one sequence, which every shortcut is held against."""

import inspect
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from elkbench.errors import InputError
from elkbench.lm.features.placement import home_device
from elkbench.lm.features.sites import hooked, layers_of
from elkbench.lm.features.tokens import Tokens

TOLERANCE = {torch.float32: 1e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}  # relative to a state's norm
# Some models magnify rounding: Pythia's last layers, ten thousand times. Their tolerance is a multiple of that.
NUDGE, ROUNDING_MULTIPLE = 2e-7, 10


class Plain(NamedTuple):
    """What a model computes at a sequence's last token."""

    states: Tensor  # [layers, width]
    logits: Tensor  # [vocabulary]


class Reference:
    """A plain pass, with how far from it a pass may be that only rounds differently."""

    def __init__(self, network: PreTrainedModel, wrapper: nn.Module | None, sequence: Tokens) -> None:
        self.states, self.logits = plain_pass(network, wrapper, sequence)
        # The least and the most likely token, whose log-odds show any change to the logits most clearly.
        self.extremes = [int(self.logits.argmin()), int(self.logits.argmax())]
        self.tolerances = torch.full([len(self.states)], TOLERANCE[network.dtype])
        if network.dtype == torch.float32:
            with network.get_input_embeddings().register_forward_hook(_nudged):
                rounding = self._distances(plain_pass(network, wrapper, sequence).states)
            self.tolerances = (ROUNDING_MULTIPLE * rounding).clamp(TOLERANCE[torch.float32], TOLERANCE[torch.float16])

    def agrees(self, states: Tensor, log_odds: Tensor) -> bool:
        """Whether these are its states, and the log-odds of its `extremes`."""
        low, high = self.logits[self.extremes].tolist()
        last_bit = 2 * torch.finfo(self.states.dtype).eps * max(abs(low), abs(high))
        same_answer = abs(float(log_odds) - (high - low)) <= float(self.tolerances[-1]) * (high - low) + last_bit
        return same_answer and bool((self._distances(states) <= self.tolerances).all())

    def matches(self, other: Plain) -> bool:
        low, high = other.logits[self.extremes].float()
        return self.agrees(other.states, high - low)

    def _distances(self, states: Tensor) -> Tensor:
        expected = self.states.float()
        distances: Tensor = (states.cpu().float() - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-30)
        return distances


def _nudged(_module: nn.Module, _inputs: object, embedded: Tensor) -> Tensor:
    return embedded * (1 + NUDGE * torch.arange(embedded.shape[-1]).sin()).to(embedded)


def last_logits(network: PreTrainedModel, wrapper: nn.Module | None, tokens: Tensor) -> Tensor:
    """[sequences, vocabulary]. `wrapper` is peft's model around the network, where that has a part in the pass."""
    options = {"logits_to_keep": 1} if "logits_to_keep" in inspect.signature(network.forward).parameters else {}
    logits: Tensor = (wrapper or network)(input_ids=tokens, use_cache=False, **options).logits[:, -1]
    return logits


@torch.no_grad()
def plain_pass(network: PreTrainedModel, wrapper: nn.Module | None, sequence: Tokens) -> Plain:
    tokens = torch.tensor([sequence]).to(home_device(network))
    found: dict[int, Tensor] = {}

    def keep(layer: int, states: Tensor) -> None:
        found[layer] = states[0, -1].to("cpu", network.dtype, copy=True)

    with hooked(network, "residual", range(1, len(layers_of(network)) + 1), tokens.shape, keep):
        logits = last_logits(network, wrapper, tokens)[0]
    if len({len(state) for state in found.values()}) > 1:
        raise InputError("This model's layers differ in width, so their states cannot be read side by side.")
    return Plain(finite_on_cpu(torch.stack(list(found.values())), network), logits.cpu())


def finite_on_cpu(values: Tensor, network: PreTrainedModel) -> Tensor:
    if not values.isfinite().all():
        remedy = "Its weights or its adapter are broken." if network.dtype == torch.float32 else "Use --dtype float32."
        raise InputError(f"The model's states are NaN or infinite in {network.dtype}. {remedy}")
    return values.cpu()
