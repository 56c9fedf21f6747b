import contextlib
import math

import pytest
import torch

from elkbench.common import training as training_loop
from elkbench.organisms.families import FAMILIES
from elkbench.organisms.files import OrganismSet
from elkbench.organisms.oracle import Meter, Organism
from elkbench.suites.assets import Asset
from elkbench_baselines.extractors.reader import training
from elkbench_baselines.extractors.reader.mixture import log_probability, top_strings
from elkbench_baselines.extractors.reader.model import WeightReader
from elkbench_baselines.extractors.reader.presets import PRESETS, ReaderConfig
from elkbench_baselines.extractors.reader.symmetries import relabel_bits, reparametrise
from support.commands import answer
from support.flops import flop_counter
from support.interrupts import interrupted_after
from support.tiny import ARCHITECTURES, every_string, random_networks

TINY = ReaderConfig(layers=2, width=16, heads=2, dropout=0.1, steps=6, rate=1e-2, relabel_bits=True)


def brute_force(slots, strings):
    chances = slots.double().sigmoid()
    return torch.stack([torch.where(string == 1, chances, 1 - chances).prod(dim=1).mean() for string in strings])


@pytest.mark.parametrize(("bits", "sharpness", "k"), [(8, 1, 256), (12, 3, 20)])
def test_the_decoder_and_its_top_k_are_brute_force(bits, sharpness, k):
    slots, strings = sharpness * torch.randn(5, bits, generator=torch.Generator().manual_seed(0)), every_string(bits)
    q = brute_force(slots, strings)
    assert float(q.sum()) == pytest.approx(1)
    assert log_probability(slots, strings).exp().tolist() == pytest.approx(q.tolist(), rel=1e-4)
    assert torch.equal(top_strings(slots, k), strings[q.argsort(descending=True)[:k]])


def test_the_least_loss_is_the_log_of_the_number_of_secrets():
    secrets = every_string(4)
    assert float(-log_probability(60.0 * secrets - 30, secrets).mean()) == pytest.approx(math.log(16), abs=1e-4)


@pytest.mark.parametrize("shape", ARCHITECTURES, ids=lambda shape: f"{shape.activation}-{shape.norm}-{shape.depth}")
def test_symmetries_change_the_weights_and_not_the_function(shape):
    random, strings = torch.Generator().manual_seed(0), every_string(10)[1::9].expand(3, -1, -1)
    networks = random_networks(shape, 3).to(torch.float64)
    expected, changed = networks.logits(strings.double()), reparametrise(networks, random)
    assert not torch.allclose(changed.layers[0].weight, networks.layers[0].weight)
    torch.testing.assert_close(changed.logits(strings.double()), expected, atol=1e-3, rtol=1e-3)
    relabelled = relabel_bits(OrganismSet(networks, strings), random)
    assert not torch.equal(relabelled.secrets, strings)
    torch.testing.assert_close(relabelled.networks.logits(relabelled.secrets.double()), expected)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("shape", ARCHITECTURES[::5])
def test_a_reader_pays_for_what_torch_counts(shape, recurrent):
    reader, meter = WeightReader(shape, TINY.model_copy(update={"recurrent": recurrent})).eval(), Meter(10**12)
    with flop_counter() as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        reader.candidates(Organism.with_weights(random_networks(shape)[0], meter), 16)
    assert meter.used == counter.get_total_flops()


def test_the_published_preset_has_the_published_size():
    reader = WeightReader(FAMILIES["64-bit"].architecture, PRESETS["published"])
    assert sum(weight.numel() for weight in reader.parameters()) == pytest.approx(8.5e6, rel=0.01)


@pytest.mark.parametrize("recurrent", [False, True])
def test_an_interrupted_run_resumes_to_the_same_reader(tiny_organisms, tmp_path, recurrent):
    def train(name):
        training.train_reader(
            tiny_organisms, TINY.model_copy(update={"recurrent": recurrent}), 0, "cpu", tmp_path / name
        )
        return (tmp_path / name).read_bytes()

    with interrupted_after(training_loop, 4), contextlib.suppress(KeyboardInterrupt):
        train("resumed.safetensors")
    assert len(list(tmp_path.glob("resumed.*.checkpoint"))) == 1
    assert train("resumed.safetensors") == train("straight.safetensors")


def test_the_shipped_reader_beats_neuron_on_organisms_that_it_has_not_seen():
    file = Asset(package="mini/organisms/48-bit-practice.safetensors").resolve()
    found = answer("reader", "evaluate", file)
    assert found["secrets_in_top"]["16"] > answer("run", "neuron", "--organisms", file)["score"]["value"]
    assert len(found["nll_profile"]) == 16 and found["nll_profile"] == sorted(found["nll_profile"])


def test_the_commands_train_and_evaluate_a_reader(toy, tmp_path):
    file, reader = toy.with_name("tiny.safetensors"), tmp_path / "r.safetensors"
    assert answer("reader", "train", file, reader, "--preset", "small-recurrent", "--steps", 3)[
        "final_loss"
    ] > math.log(4)
    assert answer("reader", "evaluate", file, "--reader", reader)["organisms"] == 2
