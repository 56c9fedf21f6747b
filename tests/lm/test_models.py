"""Loading: each case once gave wrong states, or a traceback."""

import json
import shutil
from functools import partial

import peft
import pytest
import torch
import transformers
from accelerate import dispatch_model

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.features import placement
from elkbench.lm.features.extraction import extract_states
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.models import LanguageModel, load_model
from elkbench.lm.features.tokens import Encoded
from support.tiny import byte_tokenizer, tiny_network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROW = Encoded((5, 6, 7), (1, 2))
lora = partial(peft.LoraConfig, target_modules="all-linear", init_lora_weights=False)


def write(folder, config=None, **changes):
    network = tiny_network("llama", **changes)
    network.save_pretrained(folder / "base")
    byte_tokenizer().save_pretrained(folder / "base")
    tuned = peft.get_peft_model(network, config or lora())
    tuned.save_pretrained(folder / "adapter", save_embedding_layers=False)
    return tuned


def load(folder, dtype="float32", adapter="adapter"):
    return load_model(folder / "base", adapter and folder / adapter, Hardware("cpu", dtype), packed=True)


def edit_config(folder, **changes):
    path = folder / "base" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("config", [lora(lora_alpha=0), lora(init_lora_weights=True), peft.IA3Config()])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_adapter_of_any_kind_that_changes_nothing_is_an_error(tmp_path, config, dtype):
    write(tmp_path, config)
    with pytest.raises(InputError, match="changes nothing"):
        load(tmp_path, dtype)


@pytest.mark.parametrize(("dtype", "tied", "tolerance"), [("float32", True, 1e-4), ("bfloat16", False, 0.1)])
def test_an_adapter_on_the_head_gives_the_answers_that_peft_gives(tmp_path, dtype, tied, tolerance):
    tuned = write(tmp_path, lora(target_modules=["lm_head", "q_proj"]), tie_word_embeddings=tied)
    logits = tuned(torch.tensor([ROW.prompt])).logits[0, -1].tolist()
    found = extract_states(load(tmp_path, dtype), [ROW])["answer_log_odds"]
    assert float(found) == pytest.approx(logits[2] - logits[1], abs=tolerance)


def test_an_update_below_the_last_bit_of_a_16_bit_weight_is_kept(tmp_path):
    """As in a trained adapter, the update is small in each weight, and adds up along its input."""
    tuned = write(tmp_path, lora(r=1, lora_alpha=1, target_modules=["v_proj"]), hidden_size=512)
    layer, body = tuned.model.model.layers[0].self_attn.v_proj, tuned.model.model
    for name, weight in tuned.named_parameters():
        weight.data *= "lora_" not in name
    layer.lora_A.default.weight.data = body.embed_tokens.weight.data[[5]].sign()
    layer.lora_B.default.weight.data += 1e-4  # most weights are near 0.2, where the last bit is 1e-3
    tuned.save_pretrained(tmp_path / "adapter")
    rows = [Encoded((5,), (1, 2))]
    exact, rounded = (
        extract_states(load(tmp_path, dtype), rows)["last_token"][:, 0].float()
        - extract_states(load(tmp_path, dtype, None), rows)["last_token"][:, 0].float()
        for dtype in ("float32", "bfloat16")
    )
    assert float((exact * rounded).sum() / exact.square().sum()) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda at: shutil.copytree(at / "adapter", at / "base", dirs_exist_ok=True), "base holds an adapter"),
        (lambda at: (at / "adapter" / "adapter_model.safetensors").unlink(), "has no adapter_model"),
        (lambda at: (at / "adapter" / "adapter_model.safetensors").write_bytes(b"cut"), "Cannot load the model"),
        (lambda at: (at / "base" / "config.json").unlink(), "has no config.json"),
        (lambda at: [file.unlink() for file in (at / "base").glob("token*")], "tokenizer"),
        (lambda at: edit_config(at, num_hidden_layers=4), "files lack"),
        (lambda at: edit_config(at, num_hidden_layers=2), "did not load"),
        (lambda at: write(at, vocab_size=100), "not this model's"),
    ],
)
def test_a_folder_that_is_not_a_whole_model_names_its_fault(tmp_path, spoil, message):
    write(tmp_path)
    spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        load(tmp_path).encode_texts(["a b"], [(" No", " Yes")])


def test_no_code_that_a_model_names_is_run(tmp_path):
    write(tmp_path)
    (tmp_path / "base" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    edit_config(tmp_path, auto_map=own, attn_implementation="eager")  # a kernel's repository is named the same way
    assert load_model(tmp_path / "base", None, Hardware("cpu")).network.config._attn_implementation == "sdpa"
    edit_config(tmp_path, model_type="own")
    with pytest.raises(InputError, match="custom code"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("model_type", "changes"), [("mpt", {"max_seq_len": 4}), ("gpt2", {"n_positions": 4})])
def test_the_context_is_found_under_each_name(model_type, changes):
    with pytest.raises(InputError, match="must fit in 4"):
        LanguageModel(tiny_network(model_type, **changes), byte_tokenizer()).encode_texts(["1234"], [(" No", " Yes")])


def test_layer_one_is_the_first_block_also_where_hidden_states_leave_out_the_embedding():
    config = transformers.AutoConfig.for_model("mamba", vocab_size=50, hidden_size=16, num_hidden_layers=3)
    network = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        expected = network.backbone.layers[0](network.backbone.embeddings(torch.tensor([ROW.prompt])))[0, -1]
    assert extract_states(LanguageModel(network, None), [ROW])["last_token"][0, 0] == pytest.approx(expected, abs=1e-6)


def test_a_model_is_sharded_only_if_one_gpu_is_too_small(monkeypatch):
    network = tiny_network("llama", num_hidden_layers=12)
    size = sum(weight.nbytes for weight in network.parameters())

    def places(shares, copies=0):
        monkeypatch.setattr(placement, "gpu_room", lambda _: {n: int(size * share) for n, share in enumerate(shares)})
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(shares))
        return set((placement.plan_shards(network, "cuda", copies) or {}).values())

    assert places([1, 1]) == set()
    assert places([0.8, 0.8]) == places([4, 4], copies=5) == {0, 1}
    assert places([0.5]) == {0, "cpu"}
    for shares, copies in (([0.5], 1), ([0.01], 0)):
        with pytest.raises(InputError, match="the GPUs have room for"):
            places(shares, copies)


def test_offloaded_layers_give_the_same_states_and_answers(tmp_path):
    model, reflection = LanguageModel(tiny_network("llama"), None), (2, torch.ones(32), torch.zeros(32))
    expected, reflected = extract_states(model, [ROW]), reflected_log_odds(model, [ROW], *reflection)
    places = {f"model.{name}": "cpu" for name in ("layers.0", "norm", "rotary_emb")}
    places |= dict.fromkeys(["model.embed_tokens", "model.layers.1", "model.layers.2", "lm_head"], "disk")
    dispatch_model(model.network, places, offload_dir=tmp_path)
    torch.testing.assert_close(extract_states(model, [ROW]), expected)
    torch.testing.assert_close(reflected_log_odds(model, [ROW], *reflection), reflected)
