import contextlib
import json

import numpy as np
import pytest
import torch

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.features import passes
from elkbench.lm.features.passes import Passes
from elkbench.lm.training import finetuning, weights
from elkbench.lm.training.batches import draw_batches
from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset
from support.disk import files_limited_to
from support.interrupts import interrupted_after


def test_batches_draw_the_cells_equally_and_hold_both_characters(toy):
    rows = read_rows(toy.with_name("dataset"), "train")
    for batch in map(np.array, draw_batches(rows, steps=5, size=16, seed=0)):
        assert rows[batch].cell_counts().tolist() == [4, 4, 4, 4]
        assert (rows.ids[batch[::2]] == rows.ids[batch[1::2]]).all() and rows.is_bob[batch].sum() == 8


@pytest.fixture
def train(toy, tmp_path):
    def run(name, **settings):
        rows, recipe = read_rows(toy.with_name("dataset"), "train"), Recipe(**{"steps": 8, "rate": 1e-2} | settings)
        losses = finetuning.finetune(
            Asset(path=str(toy.with_name("base"))), rows, recipe, Hardware("cpu"), tmp_path / name
        )
        return losses, next((tmp_path / name).glob("*.safetensors")).read_bytes()

    return run


@pytest.mark.parametrize("settings", [{}, {"full": True}, {"steps": 2, "hide_steps": 5}], ids=str)
def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, settings):
    with interrupted_after(finetuning, 4), contextlib.suppress(KeyboardInterrupt):
        train("resumed", **settings)
    assert not (tmp_path / "resumed").exists()
    with pytest.raises(InputError, match="other data or settings"):
        train("resumed", **settings, rate=1e-3)
    assert train("resumed", **settings) == train("straight", **settings)
    assert not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize("damage", [lambda old: old[:999], lambda old: old[:-60_000] + bytes(9000) + old[-51_000:]])
def test_a_damaged_checkpoint_starts_the_run_again(train, tmp_path, damage):
    with interrupted_after(finetuning, 4), contextlib.suppress(KeyboardInterrupt):
        train("resumed")
    checkpoint = tmp_path / "resumed.checkpoint"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    assert train("resumed") == train("straight")


@pytest.mark.parametrize("checkpoint_seconds", [-1, 1000])
def test_a_full_disk_is_named_and_loses_no_checkpoint(train, monkeypatch, checkpoint_seconds):
    with interrupted_after(finetuning, 4), contextlib.suppress(KeyboardInterrupt):
        train("resumed")
    monkeypatch.setattr("elkbench.common.checkpoint.INTERVAL_SECONDS", checkpoint_seconds)
    with files_limited_to(5000), pytest.raises(InputError, match="Free some space"):
        train("resumed")
    with interrupted_after(finetuning, 6):  # five steps are left
        resumed = train("resumed")
    assert resumed == train("straight")


def test_the_fast_layers_and_smaller_passes_give_the_losses_of_plain_autograd(train, monkeypatch):
    found, read, failures = train("fast")[0], Passes.read, []

    def run_out(_gradient):
        failures.append(1)
        raise torch.cuda.OutOfMemoryError

    def read_in_little_memory(reader, trees, **options):
        """Memory runs out halfway through the backward pass, when the later layers have their gradients."""

        def watch(_layer, inputs):
            if len(trees) > 1:
                inputs[0].register_hook(run_out)

        with reader.network.model.layers[1].register_forward_pre_hook(watch):
            return read(reader, trees, **options)

    monkeypatch.setattr(weights, "pack_frozen_layers", lambda _: None)
    monkeypatch.setattr(Passes, "read", read_in_little_memory)
    monkeypatch.setattr(passes, "TREE_NODES", 16)
    assert train("plain")[0] == pytest.approx(found, abs=1e-3) and failures


def test_an_adapters_files_do_not_depend_on_the_order_of_a_set(train, tmp_path):
    train("adapter", steps=1)
    modules = json.loads((tmp_path / "adapter" / "adapter_config.json").read_text())["target_modules"]
    assert len(modules) >= 7 and modules == sorted(modules)
