"""Language models on a stand-in accelerator, against the CPU. test_accelerator.py runs these in their own process."""

import gc
import weakref

import numpy as np
import pytest
import torch

from elkbench.common.hardware import Hardware
from elkbench.lm.features import models
from elkbench.lm.features.extraction import extract_fields
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.source import QuirkySource
from elkbench.lm.training import finetuning
from elkbench.lm.training.finetuning import finetune
from elkbench.lm.training.recipe import Recipe
from elkbench.methods import Read
from elkbench.suites.assets import Asset
from elkbench.suites.model import QuirkySpec, Suite
from elkbench.tracks.smoke_suite import write_toy_model
from support.accelerator import DEVICE, Memory, accelerator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
READS = [
    Read("residual", (1, 2)),
    Read("heads", (1,), "all"),
    Read("mlp", (2,), "mean"),
    Read("residual", (1, 2), "all", gradient=True),
]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_toy_model(folder, layers=2)
    assets = {"data": "dataset", "base": "base", "adapter": "adapter"}
    return QuirkySpec(name="toy", **{role: Asset(path=str(folder / name)) for role, name in assets.items()})


@pytest.fixture(autouse=True)
def loading_through_the_host(monkeypatch):
    """safetensors knows only the real devices."""
    load = models.AutoModelForCausalLM.from_pretrained

    def through_the_host(*arguments, device_map, **options):
        network, report = load(*arguments, **options)
        return network.to(device_map), report

    monkeypatch.setattr(models.AutoModelForCausalLM, "from_pretrained", through_the_host)


def source_on(spec, device):
    return QuirkySource(spec, Suite(name="toy"), Hardware(device))


def test_the_stand_in_has_a_devices_rules():
    with accelerator() as device:
        values = torch.ones(2, device=device)
        for mistake in (lambda: values + torch.ones(2), values.double, values.numpy, lambda: torch.ones(2)[values > 0]):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


def test_reads_and_interventions_are_the_cpus_also_in_little_memory(spec, monkeypatch):
    def results(device, largest):
        source = source_on(spec, device)
        model = source.model(gradients=True)
        assert model.network.device == torch.device(device)
        rows = model.encode(source.rows("test", "all")[:200])
        assert model.passes([row.prompt for row in rows]).layout == "trees"
        monkeypatch.setattr(Memory, "largest", largest)
        fields = [extract_fields(model, rows, read) for read in READS]
        return fields, reflected_log_odds(model, rows, 1, torch.ones(model.shape[1]), torch.ones(model.shape[1]))

    expected = results("cpu", np.inf)
    with accelerator() as device:
        found = results(device, 40_000)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)
    assert Memory.refusals


def test_a_released_model_is_gone_before_the_devices_cache_is_emptied(spec, monkeypatch):
    source, alive = source_on(spec, str(DEVICE)), []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: alive.append(network() is not None))
    with accelerator():
        source.states(source.rows("test", "AE")[:8], "last_token")
        network = weakref.ref(source.model().network)
        network().cycle = [network()]
        gc.disable()
        source.release()
        gc.enable()
    assert alive == [False]


@pytest.mark.parametrize("settings", [{"hide_steps": 1}, {"full": True}])
def test_finetuning_has_the_cpus_losses(spec, tmp_path, settings, monkeypatch):
    save = finetuning.save_weights

    def through_the_host(model, *arguments):
        """safetensors reads a tensor's memory, and the stand-in's have none."""
        model.network.cpu()
        save(model, *arguments)

    monkeypatch.setattr(finetuning, "save_weights", through_the_host)
    rows = source_on(spec, "cpu").rows("train", "all")[:200]
    recipe = Recipe(steps=2, batch=8, rate=1e-2, **settings)
    expected = finetune(spec.base, rows, recipe, Hardware("cpu"), tmp_path / "cpu")
    with accelerator() as device:
        found = finetune(spec.base, rows, recipe, Hardware(device), tmp_path / "device")
    assert found == pytest.approx(expected, abs=1e-3)
