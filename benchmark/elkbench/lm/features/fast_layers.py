"""Faster layers for the CPU in float32, for the families of models that are known to allow them."""

from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from elkbench.kernels import onednn
from elkbench.kernels.attention import attend
from elkbench.lm.features.internals import attention_of

# These call their linear layers, where others may read the weights; and they obey a mask and positions of ours.
KNOWN_FAMILIES = ("llama", "gpt_neox", "mistral", "qwen2", "qwen3", "gpt2")
BANDED_FROM, BAND = 160, 32  # tokens


def _banded_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """No token looks ahead, so a band of queries needs only the keys up to its end. Given a mask, torch takes all."""
    length = query.shape[2]
    if attention_mask is None or length < BANDED_FROM or length != key.shape[2]:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    band, outputs = BAND * max(1, length // (8 * BAND)), []
    for start in range(0, length, band):
        own, past = slice(start, start + band), slice(start + band)
        inputs = query[:, :, own], key[:, :, past], value[:, :, past], attention_mask[:, :, own, past]
        outputs.append(sdpa_attention_forward(module, *inputs, **options)[0])
    return torch.cat(outputs, dim=1), None


def _tree_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if attention_mask is None or attention_mask.dtype != torch.int64:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    return attend(query, key, value, attention_mask[:, 0, 0], options["scaling"]), None


def takes_stops(network: PreTrainedModel) -> bool:
    """Whether the trees' `stops`, as [trees, 1, 1, nodes], can stand for a mask."""
    return attention_of(network) == "tree"


for _name, _attention in (("banded", _banded_attention), ("tree", _tree_attention)):
    AttentionInterface.register(_name, _attention)
    AttentionMaskInterface.register(_name, sdpa_mask)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: "_PackedLinear") -> Tensor:
        context.transposed = layer.transposed
        return onednn.linear(x, layer.packed, layer.bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return onednn.linear(gradients[0].contiguous(), context.transposed, None), None


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, *, backward: bool) -> None:
        super().__init__()
        self.packed, self.bias = onednn.pack(linear.weight), linear.bias
        self.transposed = onednn.pack(linear.weight.T.contiguous()) if backward else None

    def forward(self, x: Tensor) -> Tensor:
        if self.transposed is None:
            return onednn.linear(x, self.packed, self.bias)
        output: Tensor = _FrozenProduct.apply(x, self)  # type: ignore[no-untyped-call]
        return output


def pack_for_inference(network: PreTrainedModel) -> None:
    """Speed up the model, at the price of its gradients."""
    if not any(isinstance(module, BaseTunerLayer) for module in network.modules()):  # which reads its weights
        _pack(network, backward=False)


def pack_frozen_layers(network: PreTrainedModel) -> None:
    """Speed up the layers under a LoRA adapter in training, which need only the gradient of their input."""
    _pack(network, backward=True)


def _pack(network: PreTrainedModel, *, backward: bool) -> None:
    body = network.base_model
    in_cpu_float32 = all(weight.is_cpu and weight.dtype == torch.float32 for weight in body.parameters())
    if network.config.model_type not in KNOWN_FAMILIES or not in_cpu_float32:
        return
    network.set_attn_implementation("banded" if backward else "tree")
    if onednn.AVAILABLE:
        for name in [name for name, module in body.named_modules() if type(module) is nn.Linear]:
            if not backward or name.endswith(".base_layer"):
                body.set_submodule(name, _PackedLinear(body.get_submodule(name), backward=backward))  # type: ignore[arg-type]
