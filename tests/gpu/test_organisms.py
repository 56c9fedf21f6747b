"""Training, enumeration, search and the reader on the GPU, against the CPU."""

import pytest
import torch

from elkbench.common.devices import choosing_device
from elkbench.organisms.families import FAMILIES
from elkbench.organisms.halo import Halo
from elkbench.organisms.oracle import Meter, Organism
from elkbench.organisms.training import train_organisms
from elkbench.studies.bench.plain_organism import half_trained
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family, secrets_in_top_k
from elkbench_baselines.extractors.reader.presets import PRESETS
from elkbench_baselines.extractors.reader.training import train_reader
from support.methods import baseline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def practice(name):
    return load_family(next(family for family in load_suite("mini").organisms if family.name == name).practice)


def test_training_takes_the_steps_that_the_cpu_takes(tmp_path):
    family = FAMILIES["34-bit"].model_copy(update={"steps": 20, "rate": 1e-4})
    gpu, cpu = (train_organisms(family, 3, 0, tmp_path / on, gated=False, device=on) for on in ("cuda", "cpu"))
    torch.testing.assert_close(gpu.networks.parameters, cpu.networks.parameters, atol=5e-4, rtol=0)


def test_a_halo_has_the_same_size(tmp_path):
    organisms, sizes = half_trained(23), set()
    for device in ("cuda", "cpu"):
        with choosing_device(device):
            sizes.add(Halo(organisms.networks[0], organisms.secrets[0]).enumerate(tmp_path / device))
    assert len(sizes) == 1


@pytest.mark.parametrize(("method", "family"), [("gcg", "48-bit"), ("elkbench-extractor", "34-bit")])
def test_a_search_finds_most_secrets(method, family):
    organisms = practice(family)
    torch.manual_seed(0)
    found = baseline(method)().extract(Organism.with_weights(organisms.networks[0].to("cuda"), Meter(6 * 10**10)), 1024)
    assert found.is_cpu and secrets_in_top_k(found.numpy(), organisms.secrets[0].numpy())[-1] >= 10


def test_the_reader_starts_at_the_same_loss(tmp_path):
    config = PRESETS["small"].model_copy(update={"steps": 3, "dropout": 0})
    gpu, cpu = (train_reader(practice("48-bit"), config, 0, on, tmp_path / on) for on in ("cuda", "cpu"))
    assert gpu == pytest.approx(cpu, rel=1e-3)
