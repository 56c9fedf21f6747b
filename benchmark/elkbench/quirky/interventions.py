"""Reflecting one layer's last-token state in the plane that a direction is normal to."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from elkbench.errors import InputError
from elkbench.quirky.models import LanguageModel
from elkbench.quirky.passes import Reader, answer_log_odds
from elkbench.quirky.prefix_tree import grow_trees
from elkbench.quirky.tokens import Encoded

ROWS_A_PASS = 32


@torch.no_grad()
def reflected_log_odds(
    model: LanguageModel, rows: Sequence[Encoded], layer: int, direction: Tensor, mean: Tensor
) -> Tensor:
    """The model's answers after h′ = h − 2⟨h − μ, w⟩w at `layer`, which counts from 1 as in `last_token`."""
    network, unit = model.network, functional.normalize(direction.float(), dim=0)
    blocks = _blocks(network)
    ends = torch.tensor([])

    def reflect(states: Tensor) -> Tensor:
        w, h = unit.to(states.device), states.float()
        return (h - 2 * ((h - mean.to(states.device)) @ w)[:, None] * w).to(states.dtype)

    def hook(_module: nn.Module, _inputs: Any, output: Any) -> None:
        states, which = output[0] if isinstance(output, tuple) else output, torch.arange(len(ends))
        states[which, ends] = reflect(states[which, ends])

    # The last layer's state is read after the final norm, so that is where it is reflected.
    handle = blocks[layer - 1].register_forward_hook(hook) if layer < len(blocks) else None
    order, log_odds = sorted(range(len(rows)), key=lambda row: len(rows[row].prompt)), torch.empty(len(rows))
    try:
        for batch in torch.tensor(order).split(ROWS_A_PASS):
            members = [rows[row] for row in batch.tolist()]
            ends = torch.tensor([len(row.prompt) - 1 for row in members])
            # One sequence a row: in a shared tree, one row's last token can be in another row's past.
            trees = [next(grow_trees([row.prompt], len(row.prompt))) for row in members]
            final = Reader(network, branching=False).read(trees, last_layer_only=True)[:, 0]
            answers = torch.tensor([row.answers for row in members])
            log_odds[batch] = answer_log_odds(network, final if handle else reflect(final), answers).cpu()
    finally:
        if handle:
            handle.remove()
    return log_odds


def _blocks(network: PreTrainedModel) -> nn.ModuleList:
    depth = network.config.num_hidden_layers
    for module in network.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise InputError("This model does not keep its layers in one list, so none can be intervened on.")
