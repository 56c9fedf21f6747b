"""Inside the worker: counting the FLOPs of torch's matmuls, on any device and in any thread.

torch's own FlopCounterMode goes through Python for every operator. Here only the matmuls do: each gets a kernel under
a dispatch key that every call passes, which counts the call and hands it on.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import flop_registry

# For each product, the place of its left factor among the arguments.
_PRODUCTS = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm"], 0),
    **dict.fromkeys(["addmm", "addmm_", "_addmm_activation", "addmv", "addmv_"], 1),
    **dict.fromkeys(["baddbmm", "baddbmm_", "addbmm", "addbmm_"], 1),
}
# These have a formula of torch's own, under the name on the right.
_OTHERS = {
    **{name: name for name in ("convolution", "convolution_backward")},
    **{
        f"_scaled_dot_product_{kind}_attention{where}{way}": f"_scaled_dot_product_{kind}_attention{way}"
        for kind, where in (("flash", ""), ("flash", "_for_cpu"), ("efficient", ""), ("cudnn", ""))
        for way in ("", "_backward")
    },
}
_KEY = torch.DispatchKey.BackendSelect
Formula = Callable[..., int]


class FlopCount:
    def __init__(self) -> None:
        self.flops = 0


_counts: list[FlopCount] = []


@contextmanager
def counting_torch_flops() -> Iterator[FlopCount]:
    _register_kernels()
    _counts.append(FlopCount())
    try:
        yield _counts[-1]
    finally:
        _counts.pop()


def _product(place: int, *arguments: Tensor, **_: Any) -> int:
    left, right = arguments[place : place + 2]
    return 2 * left.numel() * (right.shape[-1] if right.dim() > 1 else 1)


def _formulas() -> Iterator[tuple[str, Any, Formula]]:
    """The namespace, operator and formula of each that this release of torch has."""
    formulas: dict[tuple[str, str], Formula | None] = {
        **{("aten", name): partial(_product, place) for name, place in _PRODUCTS.items()},
        **{("aten", name): flop_registry.get(getattr(torch.ops.aten, own, None)) for name, own in _OTHERS.items()},
        ("mkldnn", "_linear_pointwise"): lambda x, *_, out_val, **__: 2 * x.shape[-1] * out_val.numel(),
        ("elkbench", "logits"): lambda *arguments, **_: arguments[-1],  # an organism's own kernel is told its cost
    }
    for (namespace, name), formula in formulas.items():
        if formula and (operator := getattr(getattr(torch.ops, namespace), name, None)):
            for overload in {"default", "out"}.intersection(operator.overloads()):
                yield namespace, getattr(operator, overload), formula


@cache
def _register_kernels() -> list[torch.library.Library]:
    """They last as long as what this returns."""
    libraries = []
    for namespace, operator, formula in _formulas():
        libraries.append(torch.library.Library(namespace, "IMPL"))
        libraries[-1].impl(operator, partial(_counted, operator, formula), _KEY.name, with_keyset=True)
    return libraries


def _counted(operator: Any, formula: Formula, keys: Any, *arguments: Any, **options: Any) -> Any:
    # What is counted here is kept out of the samples of native_flops.py, which come with this signal. If this thread
    # has blocked it already, the call is part of another that is being counted.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF])
    try:
        output = operator.redispatch(keys.remove(_KEY), *arguments, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    if _counts and signal.SIGPROF not in blocked:
        flops = formula(*arguments, **options, out_val=output)
        _counts[-1].flops += flops
    return output
