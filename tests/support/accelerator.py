"""A stand-in for Apple's MPS. Its tensors compute on the CPU, on a device of their own, under that device's rules.

Importing this registers the device for the whole process, so only a test's subprocess does.
"""

import contextlib

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
_setup_privateuseone_for_python_backend(NAME)
torch.get_device_module(NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]
torch.autograd.set_multithreading_enabled(False)
DEVICE = torch.device(NAME, 0)
aten = torch.ops.aten
TRANSFERS = (aten._to_copy, aten.copy_)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)  # the indices may be on the CPU


class Memory:
    largest = float("inf")  # the most values that an operator may give
    refusals = 0


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = cls._make_wrapper_subclass(cls, host.shape, device=DEVICE, **layout)
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"OnDevice({self.host})"

    def __tensor_flatten__(self):  # with this, `Module.to` swaps a parameter whole
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return OnDevice(inner["host"])

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, _types, arguments=(), options=None):
        return _compute(operator, arguments, options or {})


def _compute(operator, arguments, options):
    inputs = [each for each in pytree.tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
    on_device = any(isinstance(each, OnDevice) for each in inputs)
    ruled = [arguments[0], *arguments[2:3]] if operator.overloadpacket in INDEXING else inputs
    on_host = any(isinstance(each, torch.Tensor) and each.is_cpu and each.dim() for each in ruled)
    if on_device and on_host and operator.overloadpacket not in TRANSFERS:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    if options.get("device") is not None:
        on_device = options["device"].type == NAME
        options = options | {"device": torch.device("cpu")} if on_device else options
    unwrapped = pytree.tree_map_only(OnDevice, lambda each: each.host, (arguments, options))
    output = operator(*unwrapped[0], **unwrapped[1])
    if operator._schema.is_mutable and output is not None:
        return options.get("out", arguments[0])
    return pytree.tree_map_only(torch.Tensor, _allocate, output) if on_device else output


def _allocate(host):
    if host.dtype == torch.float64:
        raise TypeError("Cannot convert a tensor to float64, which this device does not support.")
    if host.numel() > Memory.largest:
        Memory.refusals += 1
        raise RuntimeError("MPS backend out of memory (MPS allocated: 1.00 GB, max allowed: 1.00 GB).")
    return OnDevice(host)


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operator, _types, arguments=(), options=None):
        return _compute(operator, arguments, options or {})


class _FromLists(TorchFunctionMode):
    """These copy to a device beneath the dispatcher."""

    def __torch_function__(self, function, _types, arguments=(), options=None):
        options = options or {}
        if function in (torch.tensor, torch.as_tensor) and str(options.get("device")).startswith(NAME):
            return function(*arguments, **options | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.__getitem__ and isinstance(arguments[1], list):
            return arguments[0][torch.tensor(arguments[1])]
        return function(*arguments, **options)


@contextlib.contextmanager
def accelerator():
    """Yields the device's name."""
    with _FromLists(), _Factories():
        yield str(DEVICE)
