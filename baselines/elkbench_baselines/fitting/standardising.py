"""Features in units of their spread on the rows that were fitted."""

import torch
from torch import Tensor

ROUNDING = 4 * torch.finfo(torch.float32).eps


class Standardiser:
    """Of features [n, d]. One that varies by no more than float32's rounding becomes zero."""

    def __init__(self, x: Tensor) -> None:
        exact = x.double()
        mean = exact.mean(dim=0)
        spread = (exact - mean).square_().mean(dim=0).sqrt()
        self.mean, self.scale = mean.to(x), torch.where(spread > ROUNDING * mean.abs(), 1 / spread, 0).to(x)

    def __call__(self, x: Tensor) -> Tensor:
        return (x - self.mean).mul_(self.scale)
