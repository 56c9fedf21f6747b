"""Float32 matmuls through oneDNN, which uses AVX-512 on CPUs where torch's default BLAS does not: twice the speed."""

from collections.abc import Callable

import torch
from torch import Tensor

# These operators are private to torch. A release without them gets the plain matmul.
EXISTS = all(hasattr(torch.ops.mkldnn, name) for name in ("_reorder_linear_weight", "_linear_pointwise"))
AVAILABLE = EXISTS and torch.backends.cpu.get_cpu_capability() == "AVX512"


def serves(weight: Tensor) -> bool:
    return AVAILABLE and weight.is_cpu and weight.dtype == torch.float32


def pack(weight: Tensor) -> Tensor:
    """A weight in the layout that `linear` would otherwise make on every call."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach())
    return packed


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `functional.linear`, without gradients."""
    output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return output


def linear_map(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """x ↦ x @ weight.T, without gradients, by the fastest route on weight's device. Make it once for many calls.

    `weight` is [out, in], and the function takes [..., in] to [..., out].
    """
    if not serves(weight):
        return lambda x: x @ weight.T
    packed = pack(weight.contiguous())
    return lambda x: linear(x.contiguous(), packed, None)
