"""Reflecting one layer's last-token state in the plane that a direction is normal to."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from elkbench.lm.features.models import LanguageModel
from elkbench.lm.features.plain import finite_on_cpu
from elkbench.lm.features.prefix_tree import Tree
from elkbench.lm.features.tokens import Encoded


@torch.no_grad()
def reflected_log_odds(
    model: LanguageModel, rows: Sequence[Encoded], layer: int, direction: Tensor, mean: Tensor
) -> Tensor:
    """The model's answers after h′ = h − 2⟨h − μ, w⟩w at `layer`, which counts from 1 as in `last_token`."""
    unit = functional.normalize(direction.float(), dim=0)
    prompts = [row.prompt for row in rows]
    passes = model.passes(prompts, shared=False)  # in a shared tree, one row's last token can be in another's past
    log_odds = torch.empty(len(rows))

    def answer(trees: list[Tree]) -> None:
        def reflect(_layer: int, states: Tensor) -> Tensor:
            ends = torch.arange(len(trees)), torch.tensor([tree.ends[0] for tree in trees])
            h, w, mu = states[ends].float(), unit.to(states.device), mean.to(states.device)
            states[ends] = (h - 2 * ((h - mu) @ w)[:, None] * w).to(states.dtype)
            return states

        members = [tree.sequences[0] for tree in trees]
        output = passes.run(trees, "residual", [layer], reflect)
        found = passes.log_odds(output, torch.tensor([rows[row].answers for row in members]))
        log_odds[members] = finite_on_cpu(found, model.network)

    list(passes.in_passes(prompts, answer))
    return log_odds
