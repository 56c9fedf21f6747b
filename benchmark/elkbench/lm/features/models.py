"""Loading a language model with its adapter."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import dispatch_model
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.placement import plan_shards
from elkbench.lm.features.tokens import Encoded, encode

TRIAL_TOKENS = 8


@dataclass(frozen=True)
class LanguageModel:
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def context(self) -> int | None:
        config = self.network.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)

    def encode(self, rows: Rows) -> list[Encoded]:
        return self.encode_texts(rows.prompts.tolist(), rows.answers.tolist())

    def encode_texts(self, prompts: Sequence[str], answers: Sequence[Sequence[str]]) -> list[Encoded]:
        encoded = encode(self.tokenizer, prompts, answers, self.context)
        known = self.network.config.get_text_config().vocab_size
        if (largest := max(max(*row.prompt, *row.answers) for row in encoded)) >= known:
            raise InputError(f"The tokenizer is not this model's: it gave token {largest}, and the model has {known}.")
        return encoded


def load_model(base: Path, adapter: Path | None, hardware: Hardware, *, trained_copies: int = 0) -> LanguageModel:
    """The base first, then the adapter: `AutoModel` on an adapter's folder picks a base and a revision of its own."""
    transformers.logging.disable_progress_bar()
    if (base / "adapter_config.json").exists():
        raise InputError(f"{base.name} holds an adapter. Give it as the adapter, and the model under it as the base.")
    if not (base / "config.json").exists():
        raise InputError(f"{base.name} has no config.json, so it is not a model's folder.")
    device, dtype = hardware.torch_device(), getattr(torch, hardware.dtype)
    try:
        config = AutoConfig.from_pretrained(base, trust_remote_code=False)
        config._attn_implementation = None  # a config may name a kernel on the Hub, which would be fetched and run
        tokenizer = AutoTokenizer.from_pretrained(base, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_tokens):  # transformers makes up an empty one
            raise InputError(f"{base.name} has no tokenizer. Save the model's tokenizer.json there.")
        with torch.device("meta"):
            skeleton = AutoModelForCausalLM.from_config(copy.deepcopy(config), dtype=dtype, trust_remote_code=False)
        shards = plan_shards(skeleton, device, trained_copies)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            base,
            config=config,
            dtype=dtype,
            device_map="cpu" if shards else device,  # whole, so that an adapter merges as it does on one device
            trust_remote_code=False,
            output_loading_info=True,
        )
        network, report = loaded
        if missing := report["missing_keys"]:
            raise InputError(f"The base model's files lack {sorted(missing)[0]}.")
        if adapter is not None:
            _attach(network, adapter)
        if shards:
            dispatch_model(network, shards)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load the model: {error}") from None
    return LanguageModel(network.eval().requires_grad_(False), tokenizer)


def _attach(network: PreTrainedModel, adapter: Path) -> None:
    if not (adapter / "adapter_config.json").exists():
        raise InputError(f"{adapter.name} has no adapter_config.json. A fully finetuned model is given as the base.")
    if not any((adapter / f"adapter_model.{ending}").exists() for ending in ("safetensors", "bin")):
        raise InputError(f"{adapter.name} has no adapter_model.safetensors.")
    if PeftConfig.from_pretrained(str(adapter)).is_prompt_learning:
        raise InputError(f"{adapter.name} is a prompt-tuning adapter; elkbench reads adapters that change weights.")
    before = _trial_states(network)
    tuned = PeftModel.from_pretrained(network, str(adapter), torch_device="cpu")
    stored = load_peft_weights(str(adapter), device="cpu")
    needed, possible = (get_peft_model_state_dict(tuned, save_embedding_layers=also).keys() for also in (False, True))
    if unmatched := (needed - stored.keys()) | (stored.keys() - possible):
        raise InputError(
            f"The adapter {adapter.name} does not fit its base model: {sorted(unmatched)[0]} did not load."
        )
    # In 16 bits, merging would round much of a small update away. An update merged into the head or the embedding
    # would reach both, where they share their weights.
    ends = network.get_input_embeddings(), network.get_output_embeddings()
    if network.dtype == torch.float32 and not any(type(end).__module__.startswith("peft.") for end in ends):
        tuned.merge_and_unload()
    if torch.equal(before, _trial_states(network)):
        raise InputError(f"The adapter {adapter.name} changes nothing in the model's states.")


@torch.no_grad()
def _trial_states(network: PreTrainedModel) -> Tensor:
    tokens = torch.arange(TRIAL_TOKENS, device=network.device)[None]
    states: Tensor = network.eval().base_model(input_ids=tokens, use_cache=False).last_hidden_state
    return states


def layers_of(network: PreTrainedModel) -> nn.ModuleList:
    """Layer n, in results, plots and interventions alike, is the output of the nth of these; the last, once normed."""
    depth = network.config.get_text_config().num_hidden_layers
    for module in network.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise InputError("This model does not keep its layers in one list, so their states cannot be read.")
