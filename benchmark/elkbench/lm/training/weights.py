"""The weights that finetuning changes: a LoRA adapter, or the whole model."""

import warnings
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import nn

from elkbench.lm.features.fast_layers import pack_frozen_layers
from elkbench.lm.features.models import LanguageModel
from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset


def make_trainable(model: LanguageModel, recipe: Recipe, dtype: torch.dtype) -> PeftModel | None:
    """Returns the adapted model, or None if every weight is trained."""
    if recipe.full:
        model.network.requires_grad_(True)
        return None
    frozen = [module for module in model.network.base_model.modules() if isinstance(module, nn.Linear)]
    torch.manual_seed(recipe.seed)
    config = LoraConfig(r=recipe.rank, lora_alpha=recipe.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft sets it right by itself, for GPT-2's layers
        tuned = get_peft_model(model.network, config)
    while frozen:
        frozen.pop().to(dtype)  # once, where autocast would do it at every step
    pack_frozen_layers(model.network)
    assert isinstance(tuned, PeftModel)
    return tuned.eval()


def save_weights(model: LanguageModel, tuned: PeftModel | None, base: Asset, folder: Path) -> None:
    if tuned is None:
        model.network.save_pretrained(folder)
        model.tokenizer.save_pretrained(folder)
        return
    config = tuned.peft_config["default"]
    assert isinstance(config, LoraConfig)
    config.base_model_name_or_path = str(base)
    config.revision = base.revision
    config.target_modules = sorted(config.target_modules or ())  # a set, whose order would change the checksum
    tuned.to(torch.bfloat16).save_pretrained(str(folder), save_embedding_layers=False)
