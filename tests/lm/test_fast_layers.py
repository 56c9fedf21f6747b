"""The oneDNN layers are chosen only with AVX-512. They run without it too, so these tests ask for them."""

import numba
import numpy as np
import peft
import pytest
import torch

from elkbench.kernels import matmul, onednn
from elkbench.lm.features.fast_layers import KNOWN_FAMILIES, pack_for_inference, pack_frozen_layers, takes_stops
from elkbench.lm.features.passes import Passes
from elkbench.lm.features.prefix_tree import grow_trees
from support.tiny import tiny_network

RANDOM = np.random.default_rng(0)
SEQUENCES = [(5, 6, 7, *RANDOM.integers(1, 400, 60).tolist()) for _ in range(4)]
TREES = list(grow_trees(SEQUENCES, 1000))


@pytest.fixture
def with_onednn(monkeypatch):
    if not onednn.EXISTS:
        pytest.skip("this torch has no oneDNN operators")
    monkeypatch.setattr(onednn, "AVAILABLE", True)


def is_packed(network):
    return any(hasattr(module, "packed") for module in network.modules())


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="needs AVX-512")
def test_with_avx_512_the_layers_are_packed_by_default():
    network = tiny_network("llama")
    pack_for_inference(network)
    assert is_packed(network)


@pytest.mark.usefixtures("with_onednn")
@pytest.mark.parametrize("model_type", KNOWN_FAMILIES)
@torch.no_grad()
def test_packed_layers_and_tree_attention_give_the_plain_states(model_type):
    network = tiny_network(model_type, **{"sliding_window": None} if model_type == "mistral" else {})
    expected = network(torch.tensor(sorted(SEQUENCES)), output_hidden_states=True).hidden_states[-1][:, -1]
    pack_for_inference(network)
    assert takes_stops(network) and is_packed(network) == (model_type != "gpt2")  # whose layers are not nn.Linear
    passes = Passes.for_sequences(network, SEQUENCES)
    assert passes.layout == "trees"
    torch.testing.assert_close(passes.read(TREES)[:, -1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.usefixtures("with_onednn")
def test_packed_frozen_layers_and_banded_attention_give_the_plain_gradients():
    network = tiny_network("llama")
    peft.get_peft_model(network, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    plain = network(torch.tensor(SEQUENCES), output_hidden_states=True).hidden_states[-1][:, -1]
    expected = torch.autograd.grad(plain[:, 0].sum(), trained)
    pack_frozen_layers(network)
    assert is_packed(network)
    found = torch.autograd.grad(Passes(network, "trees").read(TREES)[:, -1, 0].sum(), trained)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.usefixtures("with_onednn")
def test_a_linear_map_is_the_matmul():
    weight, x = torch.randn(5, 8), torch.randn(3, 8)
    torch.testing.assert_close(onednn.linear_map(weight)(x), x @ weight.T)


def test_the_plain_tile_stands_in_for_numbas_private_helpers(monkeypatch):
    monkeypatch.delattr(numba.core.cgutils, "for_range")
    assert matmul._code_generator() is None
    a = RANDOM.random((4, 5), np.float32)
    b = RANDOM.random((5, matmul.TILE_COLUMNS), np.float32)
    out = np.ones((4, matmul.TILE_COLUMNS), np.float32)
    matmul._add_plain_tile.py_func(out, a, b, 0, 0)
    assert out == pytest.approx(1 + a @ b, rel=1e-5)
