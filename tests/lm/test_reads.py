"""Every read, through the cache, against hooks on a plain pass of one row."""

import numpy as np
import pandas as pd
import peft
import pytest
import torch

import elkbench
from elkbench.lm.features.source import QuirkySource
from elkbench.methods import POSITIONS, SITES, Activations
from support.tiny import MODEL_SHAPES, byte_tokenizer, tiny_network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LLAMA = "model.layers.{}", "model.norm", "self_attn.o_proj", "mlp"
# A layer, the final norm, the attention's output projection, and what gives the MLP's output without the residual.
MODULES = dict.fromkeys(["llama", "mistral", "qwen2", "qwen3"], LLAMA) | {
    "gpt_neox": ("gpt_neox.layers.{}", "gpt_neox.final_layer_norm", "attention.dense", "mlp"),
    "gpt2": ("transformer.h.{}", "transformer.ln_f", "attn.c_proj", "mlp"),
    "bloom": ("transformer.h.{}", "transformer.ln_f", "self_attention.dense", "mlp.dense_4h_to_h"),
    "mpt": ("transformer.blocks.{}", "transformer.norm_f", "attn.out_proj", "ffn.down_proj"),
}
SUITE = """[[quirky]]
name = "t"
data = "rows.csv"
base = "base"
adapter = "adapter"
template = "{character}: {n}"
answers = ["No", "Yes"]
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ELKBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def setting(folder, model_type="llama"):
    """Activations of rows of many lengths in several blocks, and the model as peft runs it."""
    network = tiny_network(model_type)
    network.save_pretrained(folder / "base")
    byte_tokenizer().save_pretrained(folder / "base")
    tuned = peft.get_peft_model(network, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    tuned.save_pretrained(folder / "adapter", save_embedding_layers=False)
    n = np.arange(60)
    table = {"n": n ** (1 + n % 4) + 100 * n, "alice_label": n % 2, "bob_label": n // 2 % 2, "difficulty": n}
    pd.DataFrame(table).to_csv(folder / "rows.csv", index=False)
    (folder / "s.toml").write_text(SUITE)
    return elkbench.practice_activations("t", "A", suite=folder / "s.toml")[0], tuned.eval()


def by_hooks(tuned, site, layer, prompt, appended=""):
    """The states at every token, and the gradient there of the log-odds."""
    block, norm, projection, mlp = MODULES[tuned.config.model_type]
    block, words, found = block.format(layer - 1), byte_tokenizer(), []
    name = {"residual": norm if layer == 3 else block, "heads": f"{block}.{projection}", "mlp": f"{block}.{mlp}"}[site]

    def keep(_module, inputs, output):
        found.append(inputs[0] if site == "heads" else output[0] if isinstance(output, tuple) else output)

    embedded = tuned.get_input_embeddings()(torch.tensor([words.encode(prompt + appended)])).requires_grad_()
    with tuned.get_base_model().get_submodule(name).register_forward_hook(keep):
        logits = tuned(inputs_embeds=embedded, use_cache=False).logits[0, -1]
    (no,), (yes,) = words.encode(" No"), words.encode(" Yes")
    return found[0][0].detach(), torch.autograd.grad(logits[yes] - logits[no], found[0])[0][0]


def assert_close(found, expected):
    assert found.shape == expected.shape and (found - expected).norm() <= 2e-4 * expected.norm()


@pytest.mark.parametrize("model_type", MODEL_SHAPES)
def test_every_read_is_what_hooks_give(tmp_path, model_type, monkeypatch):
    monkeypatch.setattr(QuirkySource, "_drop_model", lambda _: None)  # which would load it again for each read
    x, tuned = setting(tmp_path, model_type)
    assert (x.layers, x.width, x.heads, x.base_model) == (3, 32, 4, "base")
    lengths = [len(prompt) for prompt in x.prompts]
    x, layers = x[[int(np.argmax(lengths)), int(np.argmin(lengths))]], [3, 1]
    for gradient in (False, True):
        for site in SITES:
            wanted = [each for each in POSITIONS if each != "pair" or not gradient]
            found = {each: x.read(site, layers, positions=each, gradient=gradient) for each in wanted}
            for row, prompt in enumerate(x.prompts):
                expected = torch.stack([by_hooks(tuned, site, layer, prompt)[gradient] for layer in layers])
                values, mask = found["all"].values[row], found["all"].mask[row]
                assert_close(values[:, mask], expected)
                assert not values[:, ~mask].any()
                assert_close(found["last"][row], expected[:, -1])
                assert_close(found["mean"][row], expected.mean(1))
                if not gradient:
                    pair = [by_hooks(tuned, site, 1, prompt, answer)[0][-1] for answer in (" No", " Yes")]
                    assert_close(found["pair"][row, 1], torch.stack(pair))


def test_reads_go_through_batches_the_pool_and_the_base_model(tmp_path):
    x, tuned = setting(tmp_path)
    whole = x.read("mlp", [2], positions="all")
    parts = [part.read("mlp", [2], positions="all") for part in x.batches(4)]
    assert len(parts) == -(-len(x) // 4)
    assert torch.equal(torch.cat([part.values for part in parts]), whole.values)
    assert torch.equal(torch.cat([part.mask for part in parts]), whole.mask)
    assert torch.equal(torch.cat([part.pair for part in x.batches(4)]), x.pair)
    assert x[:0].read("mlp", [2]).shape == (0, 1, 32)
    pool = x.unlabeled[3:]
    assert_close(pool.read("heads", [2])[0, 0], by_hooks(tuned, "heads", 2, pool.prompts[0])[0][-1])
    with tuned.disable_adapter():
        expected = by_hooks(tuned, "mlp", 2, x.prompts[1])[0]
    assert_close(x[1:].without_adapter.read("mlp", [2], positions="mean")[0, 0], expected.mean(0))


def test_only_what_was_read_is_stored_and_it_is_computed_once(tmp_path, cache, monkeypatch):
    x, _ = setting(tmp_path)
    first, second = x.read("heads", [2]), x.read("heads", [2, 3])
    x.read("mlp", [1], positions="pair")
    assert {file.stem for file in cache.rglob("*-[0-9].npy")} == {"heads-last-2", "heads-last-3", "mlp-pair-1"}
    first += 1  # a method's changes stay its own
    monkeypatch.setattr(QuirkySource, "model", None)
    again, _ = elkbench.practice_activations("t", "A", suite=tmp_path / "s.toml")
    assert torch.equal(again.read("heads", [3, 2]), second.flip(1))
    assert not list(cache.rglob(".partial*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"site": "attention"}, "site must be one of residual, heads, mlp"),
        ({"site": "mlp", "layers": [0]}, "from 1 to 3"),
        ({"site": "mlp", "layers": []}, "from 1 to 3"),
        ({"site": "mlp", "positions": "first"}, "positions must be one of"),
        ({"site": "mlp", "positions": "pair", "gradient": True}, "no gradient"),
        ({"site": "mlp"}, "only the tensors"),
    ],
)
def test_a_read_that_cannot_be_names_its_fault(options, message):
    with pytest.raises(ValueError, match=message):
        Activations.of(torch.zeros(5, 3, 2)).read(**options)


def test_tensors_of_ones_own_can_be_read():
    last, pair = torch.randn(5, 3, 4), torch.randn(5, 3, 2, 4)
    x = Activations.of(last, pair)[1:]
    assert torch.equal(x.read("residual", [3, 1]), last[1:, [2, 0]]) and (x.layers, x.width) == (3, 4)
    assert torch.equal(next(x.batches(2)).pair, pair[1:3])
