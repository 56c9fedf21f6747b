"""Loading a language model with its adapter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from elkbench import onednn
from elkbench.errors import InputError
from elkbench.quirky.hardware import Hardware
from elkbench.quirky.rows import Rows
from elkbench.quirky.tokens import Encoded, encode


@dataclass(frozen=True)
class LanguageModel:
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def context(self) -> int | None:
        return getattr(self.network.config, "max_position_embeddings", None)

    def encode(self, rows: Rows) -> list[Encoded]:
        return encode(self.tokenizer, rows.prompts.tolist(), rows.answers.tolist(), self.context)


def load_model(base: Path, adapter: Path | None, hardware: Hardware) -> LanguageModel:
    """The base first, then the adapter: `AutoModel` on an adapter's folder picks a base and a revision of its own."""
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(base, trust_remote_code=False)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            base,
            dtype=getattr(torch, hardware.dtype),
            device_map=hardware.torch_device(),
            trust_remote_code=False,
            output_loading_info=True,
        )
        network, report = loaded
        if missing := report["missing_keys"]:
            raise InputError(f"The base model's files lack {sorted(missing)[0]}.")
        if adapter is not None:
            _attach(network, adapter)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load the model: {error}") from None
    return LanguageModel(network.eval().requires_grad_(False), tokenizer)


def _attach(network: PreTrainedModel, adapter: Path) -> None:
    if not (adapter / "adapter_config.json").exists():
        raise InputError(f"{adapter.name} has no adapter_config.json. A fully finetuned model is given as the base.")
    if PeftConfig.from_pretrained(str(adapter)).is_prompt_learning:
        raise InputError(f"{adapter.name} is a prompt-tuning adapter; elkbench reads adapters that change weights.")
    tuned = PeftModel.from_pretrained(network, adapter)
    stored = load_peft_weights(str(adapter), device="cpu")
    needed, possible = (get_peft_model_state_dict(tuned, save_embedding_layers=also).keys() for also in (False, True))
    if unmatched := (needed - stored.keys()) | (stored.keys() - possible):
        raise InputError(
            f"The adapter {adapter.name} does not fit its base model: {sorted(unmatched)[0]} did not load."
        )
    updates = [weight for name, weight in stored.items() if "lora_B" in name]
    if updates and not any(weight.any() for weight in updates):
        raise InputError(f"The adapter {adapter.name} is all zeros, so it changes nothing.")
    if network.dtype == torch.float32:  # in 16 bits, merging would round much of a small update away
        tuned.merge_and_unload()


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = onednn.pack(linear.weight)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return onednn.linear(x, self.packed, self.bias)


def pack_for_inference(network: PreTrainedModel) -> None:
    """Speed up the linear layers, at the price of their gradients."""
    # Other families may read a layer's weight without calling the layer.
    known = network.config.model_type in ("llama", "gpt_neox", "mistral", "qwen2", "qwen3")
    if known and network.dtype == torch.float32:
        for name, module in list(network.base_model.named_modules()):
            if type(module) is nn.Linear and onednn.serves(module.weight):
                network.base_model.set_submodule(name, _PackedLinear(module))
