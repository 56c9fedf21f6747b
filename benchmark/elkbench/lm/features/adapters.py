"""Putting a peft adapter on its base model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
from transformers import PreTrainedModel

from elkbench.errors import InputError
from elkbench.lm.features.plain import plain_pass
from elkbench.lm.features.tokens import Tokens


def attach(network: PreTrainedModel, adapter: Path) -> PeftModel:
    """Put the adapter's layers into the network, and return peft's model around it."""
    if not (adapter / "adapter_config.json").exists():
        raise InputError(f"{adapter.name} has no adapter_config.json. A fully finetuned model is given as the base.")
    if not any((adapter / f"adapter_model.{ending}").exists() for ending in ("safetensors", "bin")):
        raise InputError(f"{adapter.name} has no adapter_model.safetensors.")
    if PeftConfig.from_pretrained(str(adapter)).is_prompt_learning:
        raise InputError(f"{adapter.name} is a prompt-tuning adapter; elkbench reads adapters that change weights.")
    tuned = PeftModel.from_pretrained(network, str(adapter), torch_device="cpu")
    stored = load_peft_weights(str(adapter), device="cpu")
    needed, possible = (get_peft_model_state_dict(tuned, save_embedding_layers=also).keys() for also in (False, True))
    if unmatched := (needed - stored.keys()) | (stored.keys() - possible):
        raise InputError(
            f"The adapter {adapter.name} does not fit its base model: {sorted(unmatched)[0]} did not load."
        )
    return tuned.eval()


def first_changed(network: PreTrainedModel, tuned: PeftModel, sequences: Sequence[Tokens]) -> Tokens | None:
    """The first sequence whose states or logits the adapter changes. Some adapters act on a few tokens alone."""
    for sequence in sequences:
        adapted = plain_pass(network, tuned, sequence)
        with tuned.disable_adapter():
            bare = plain_pass(network, tuned, sequence)
        network.requires_grad_(False)  # peft switches them on with the adapter
        if not all(map(torch.equal, adapted, bare)):
            return sequence
    return None


def merges_well(network: PreTrainedModel) -> bool:
    """In 16 bits, merging would round much of a small update away.

    An update merged into the head or the embedding would reach both, where they share their weights.
    """
    ends = network.get_input_embeddings(), network.get_output_embeddings()
    return network.dtype == torch.float32 and not any(type(end).__module__.startswith("peft.") for end in ends)
