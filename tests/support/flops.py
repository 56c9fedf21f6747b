import torch
from torch.utils.flop_counter import FlopCounterMode

from elkbench.kernels.onednn import AVAILABLE


def flop_counter():
    """torch's FLOP counter, taught to count oneDNN's `linear` too."""

    def count(x, *_, out_shape, **__):
        return 2 * x[-1] * out_shape.numel()

    return FlopCounterMode(
        display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: count} if AVAILABLE else {}
    )
