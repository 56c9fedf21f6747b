"""Language models on CUDA against the CPU."""

import contextlib
import gc

import numpy as np
import peft
import pytest
import torch

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.rows import Rows
from elkbench.lm.features import placement
from elkbench.lm.features.extraction import extract_states
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.models import load_model
from elkbench.lm.training import finetuning
from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset
from support.interrupts import interrupted_after
from support.tiny import MODEL_SHAPES, byte_tokenizer, tiny_network

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
WIDE = {"intermediate_size": 8192, "initializer_range": 0.05}  # so that a pass takes hundreds of megabytes


def make_rows(count, digits):
    random, number = np.random.default_rng(0), np.arange(count)
    prompts = ["".join(map(str, random.integers(10, size=random.integers(digits // 2, digits)))) for _ in number]
    return Rows(
        ids=number.astype(str).astype(object),
        prompts=np.array(prompts, dtype=object),
        answers=np.array([(" No", " Yes")] * count, dtype=object),
        is_bob=number % 2 == 0,
        truth=number % 4 < 2,
        bob_label=number % 8 < 4,
        quantile=number / count,
    )


ROWS = make_rows(200, 120)


def write_model(folder, model_type="llama", **changes):
    network = tiny_network(model_type, **changes)
    network.save_pretrained(folder / "base")
    byte_tokenizer().save_pretrained(folder / "base")
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_alpha=1)
    peft.get_peft_model(network, config).save_pretrained(folder / "adapter", save_embedding_layers=False)
    return sum(weight.nbytes for weight in network.parameters())


def load(folder, device, dtype="float32"):
    return load_model(folder / "base", folder / "adapter", Hardware(device, dtype))


def results(model):
    rows = model.encode(ROWS)
    return extract_states(model, rows) | {
        "reflected": reflected_log_odds(model, rows, 2, torch.ones(32), torch.ones(32))
    }


def assert_close(found, expected, tolerance=1e-3):
    for name, values in expected.items():
        assert (found[name].float() - values).norm() <= tolerance * values.norm(), name


def train(folder, name, device, dtype="float32", **settings):
    recipe, base = Recipe(**{"steps": 6, "rate": 1e-3} | settings), Asset(path=str(folder / "base"))
    return finetuning.finetune(base, ROWS, recipe, Hardware(device, dtype), folder / name)


@contextlib.contextmanager
def little_memory(spare_bytes):
    """Fails unless memory really runs out inside."""
    gc.collect()
    torch.cuda.empty_cache()
    before, total = torch.cuda.memory_stats().get("num_ooms", 0), torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare_bytes) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before


@pytest.mark.parametrize("model_type", MODEL_SHAPES)
def test_states_and_interventions_are_the_cpus(tmp_path, model_type):
    write_model(tmp_path, model_type)
    model = load(tmp_path, "auto")
    assert model.network.device.type == "cuda"
    assert_close(results(model), results(load(tmp_path, "cpu")))


@pytest.mark.parametrize(("dtype", "tolerance"), [("bfloat16", 0.1), ("float16", 0.02)])
def test_16_bits_stay_near_the_cpus_float32(tmp_path, dtype, tolerance):
    write_model(tmp_path, "gpt_neox")
    assert_close(results(load(tmp_path, "cuda", dtype)), results(load(tmp_path, "cpu")), tolerance)


def test_extraction_halves_its_passes_when_memory_runs_out(tmp_path):
    write_model(tmp_path, **WIDE)
    expected, model = results(load(tmp_path, "cpu")), load(tmp_path, "cuda")
    with little_memory(200e6):
        assert_close(results(model), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.1)])
@pytest.mark.parametrize(("model_type", "tied"), [("gpt_neox", False), ("llama", True)])
def test_a_model_too_large_for_the_gpu_is_sharded(tmp_path, monkeypatch, model_type, tied, dtype, tolerance):
    size = write_model(tmp_path, model_type, num_hidden_layers=12, tie_word_embeddings=tied, initializer_range=0.05)
    monkeypatch.setattr(placement, "gpu_room", lambda device: {} if device == "cpu" else {0: size // 3})
    model = load(tmp_path, "cuda", dtype)
    assert set(model.network.hf_device_map.values()) == {0, "cpu"}
    assert_close(results(model), results(load(tmp_path, "cpu")), tolerance)
    with pytest.raises(InputError, match="the GPUs have room for"):
        train(tmp_path, "out", "cuda")


@pytest.mark.parametrize("full", [False, True])
def test_finetuning_has_the_cpus_losses_and_resumes(tmp_path, full):
    write_model(tmp_path)
    expected = train(tmp_path, "cpu", "cpu", full=full)
    with interrupted_after(finetuning, 3), contextlib.suppress(KeyboardInterrupt):
        train(tmp_path, "cuda", "cuda", full=full)
    assert train(tmp_path, "cuda", "cuda", full=full) == pytest.approx(expected, abs=2e-3)
    assert train(tmp_path, "half", "cuda", "bfloat16", full=full) == pytest.approx(expected, abs=0.1)


def test_finetuning_halves_its_passes_when_memory_runs_out(tmp_path):
    write_model(tmp_path, **WIDE)
    expected = train(tmp_path, "whole", "cuda")
    with little_memory(400e6):
        assert train(tmp_path, "halved", "cuda") == pytest.approx(expected, abs=2e-3)
