"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of each matrix's gradients."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.92, 0.98
STEPS_A_BASIS = 20


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "decay": decay})

    @torch.no_grad()
    def update(self, rate: float, count: int) -> None:
        """Take step number `count`, from 1."""
        (group,) = self.param_groups
        size = rate * (1 - MEMORY**count) ** 0.5 / (1 - MOMENTUM**count)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state, gradient = self.state[weight], weight.grad.view(-1, weight.shape[-1])
            if not state:
                left, right = (torch.eye(side, device=weight.device) for side in gradient.shape)
                state |= {"mean": 0 * gradient, "square": 0 * gradient, "left": left, "right": right}
                state |= {"rows": 1e-12 * left, "columns": 1e-12 * right}
            state["mean"].lerp_(gradient, 1 - MOMENTUM)
            state["rows"].addmm_(gradient, gradient.T, beta=MEMORY, alpha=1 - MEMORY)
            state["columns"].addmm_(gradient.T, gradient, beta=MEMORY, alpha=1 - MEMORY)
            left, right = state["left"], state["right"]
            state["square"].lerp_((left.T @ gradient @ right).square(), 1 - MEMORY)
            step = left @ (left.T @ state["mean"] @ right / (state["square"].sqrt() + 1e-9)) @ right.T
            weight.mul_(1 - rate * group["decay"] * (weight.dim() == 2)).sub_(step.view_as(weight), alpha=size)
            if count in (2, 8) or count % STEPS_A_BASIS == 0:
                state["left"], state["right"] = (_basis(state[side]) for side in ("rows", "columns"))
                turned = (state["left"].T @ left).square(), (right.T @ state["right"]).square()
                state["square"] = turned[0] @ state["square"] @ turned[1]


def _basis(moments: Tensor) -> Tensor:
    vectors: Tensor = torch.linalg.eigh(moments.cpu().double()).eigenvectors
    return vectors.to(moments)
