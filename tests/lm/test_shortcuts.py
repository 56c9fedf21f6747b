"""Models and adapters for which some shortcut is wrong. Each gives peft's own states and answers, or is refused."""

import json

import peft
import pytest
import torch
import transformers

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.features import models
from elkbench.lm.features.extraction import extract_states
from elkbench.lm.features.models import load_model
from elkbench.lm.features.tokens import Encoded
from support.tiny import byte_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = [Encoded((9, *range(10 + size, 10 + 2 * size), 50, 51), (1, 2)) for size in (1, 2, 2, 5, 14)]
ROWS.append(Encoded((9, 11, 77, 50, 51), (1, 2)))
SHAPE = {"vocab_size": 400, "hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2, "pad_token_id": 0}
SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.2, "eos_token_id": 0}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [6.0] * 8}


def save(folder, model_type, adapter=None, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **SHAPE | changes)
    network = transformers.AutoModelForCausalLM.from_config(config)
    network.save_pretrained(folder / "base")
    byte_tokenizer().save_pretrained(folder / "base")
    if adapter is not None:
        network = peft.get_peft_model(network, adapter)
        for weight in network.parameters():
            weight.data += weight.requires_grad * 0.2 * torch.randn_like(weight)
        network.save_pretrained(folder / "adapter", save_embedding_layers=False)
    return network.eval()


def load(folder):
    adapter = folder / "adapter" if (folder / "adapter").exists() else None
    return load_model(
        folder / "base", adapter, Hardware("cpu"), packed=True, sample=lambda _: [row.prompt for row in ROWS]
    )


@torch.no_grad()
def assert_own_states(model, reference):
    found = extract_states(model, ROWS)
    for number, row in enumerate(ROWS):
        prompt, true = (
            reference(input_ids=torch.tensor([tokens]), output_hidden_states=True, use_cache=False)
            for tokens in (row.prompt, (*row.prompt, 2))
        )
        assert found["last_token"][number, -1] == pytest.approx(prompt.hidden_states[-1][0, -1], abs=2e-4)
        assert found["pair"][number, 0, 1] == pytest.approx(true.hidden_states[1][0, -1], abs=2e-4)
        assert float(found["answer_log_odds"][number]) == pytest.approx(
            float(prompt.logits[0, -1, 1:3].diff()), abs=2e-4
        )


@pytest.mark.parametrize(
    ("model_type", "changes", "layout"),
    [
        ("granite", {"logits_scaling": 5.0}, "trees"),
        ("cohere", {}, "trees"),
        ("gemma2", {"final_logit_softcapping": 2.0, "head_dim": 8}, "trees"),
        ("llama4_text", {"num_local_experts": 2, "head_dim": 8, "intermediate_size_mlp": 40}, "trees"),
        ("opt", {"ffn_dim": 40, "init_std": 0.2}, "trees"),
        ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 10}, "alone"),
    ],
)
def test_a_model_gets_the_fastest_layout_that_is_right(tmp_path, model_type, changes, layout):
    reference = save(tmp_path, model_type, **changes)
    model = load(tmp_path)
    assert_own_states(model, reference)
    assert model.passes([row.prompt for row in ROWS]).layout == layout


@pytest.mark.parametrize(
    "adapter",
    [
        peft.LoraConfig(target_modules=["lm_head"]),
        peft.LoraConfig(target_modules=["v_proj"], use_dora=True),
        peft.LoraConfig(target_modules=["v_proj"], alora_invocation_tokens=[50, 51], task_type="CAUSAL_LM"),
        peft.TrainableTokensConfig(token_indices=[77]),
    ],
)
def test_an_adapter_of_any_kind_gives_what_peft_gives(tmp_path, adapter):
    reference = save(tmp_path, "llama", adapter)
    assert_own_states(load(tmp_path), reference)


def test_a_shortcut_that_changes_the_model_is_undone(tmp_path, monkeypatch):
    reference = save(tmp_path, "llama", peft.LoraConfig(target_modules=["v_proj"]))
    monkeypatch.setattr(models, "pack_for_inference", lambda network: network.lm_head.weight.mul_(1.01))
    assert_own_states(load(tmp_path), reference)


def test_a_tokenizer_beside_the_adapter_is_used(tmp_path):
    save(tmp_path, "llama", peft.LoraConfig(target_modules=["v_proj"]))
    words = byte_tokenizer()
    words.add_tokens(["<ask>"])
    words.save_pretrained(tmp_path / "adapter")
    assert load(tmp_path).encode_texts(["<ask>"], [(" No", " Yes")])[0].prompt == (len(words) - 1,)


def test_layers_that_cannot_be_read_are_refused(tmp_path):
    save(tmp_path, "opt", word_embed_proj_dim=8, ffn_dim=40)
    with pytest.raises(InputError, match="differ in width"):
        load(tmp_path)


def test_a_quantized_model_without_its_library_is_refused(tmp_path):
    save(tmp_path, "llama")
    config = tmp_path / "base" / "config.json"
    quantized = {"quantization_config": {"quant_method": "bitsandbytes", "load_in_8bit": True}}
    config.write_text(json.dumps(json.loads(config.read_text()) | quantized))
    with pytest.raises(InputError, match="bitsandbytes"):
        load(tmp_path)
