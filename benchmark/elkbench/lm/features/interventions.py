"""Reflecting one layer's last-token state in the plane that a direction is normal to."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from elkbench.common.devices import in_batches
from elkbench.lm.features.models import LanguageModel, layers_of
from elkbench.lm.features.passes import Reader, answer_log_odds, finite_on_cpu
from elkbench.lm.features.prefix_tree import grow_trees
from elkbench.lm.features.tokens import Encoded


@torch.no_grad()
def reflected_log_odds(
    model: LanguageModel, rows: Sequence[Encoded], layer: int, direction: Tensor, mean: Tensor
) -> Tensor:
    """The model's answers after h′ = h − 2⟨h − μ, w⟩w at `layer`, which counts from 1 as in `last_token`."""
    network, unit = model.network, functional.normalize(direction.float(), dim=0)
    blocks = layers_of(network)
    ends = torch.tensor([])

    def reflect(states: Tensor) -> Tensor:
        w, h = unit.to(states.device), states.float()
        return (h - 2 * ((h - mean.to(states.device)) @ w)[:, None] * w).to(states.dtype)

    def hook(_module: nn.Module, _inputs: Any, output: Any) -> None:
        states, which = output[0] if isinstance(output, tuple | list) else output, torch.arange(len(ends))
        states[which, ends] = reflect(states[which, ends])

    reader, order = Reader(network, branching=False), sorted(range(len(rows)), key=lambda row: len(rows[row].prompt))
    last = layer == len(blocks)  # its state is read after the final norm, so that is where it is reflected

    def answer(part: slice) -> Tensor:
        nonlocal ends
        members = [rows[row] for row in order[part]]
        ends = torch.tensor([len(row.prompt) - 1 for row in members])
        # One sequence a row: in a shared tree, one row's last token can be in another row's past.
        trees = [next(grow_trees([row.prompt], len(row.prompt))) for row in members]
        final, answers = reader.read(trees, last_layer_only=True)[:, 0], torch.tensor([row.answers for row in members])
        return finite_on_cpu(answer_log_odds(network, reflect(final) if last else final, answers), network)

    with nullcontext() if last else blocks[layer - 1].register_forward_hook(hook):
        found = list(in_batches(answer, len(rows), max(1, reader.pass_nodes // len(rows[order[-1]].prompt))))
    return torch.cat(found)[torch.tensor(order).argsort()]
