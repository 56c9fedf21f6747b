import contextlib
import math

import pytest
import torch

from elkbench.common import training
from elkbench.errors import InputError
from elkbench.organisms.families import FAMILIES
from elkbench.organisms.files import load_organisms
from elkbench.organisms.oracle import Meter, Organism
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family, secrets_in_top_k
from elkbench_baselines.extractors.decoder import encoder, model, recipes
from elkbench_baselines.extractors.decoder.learning import train_decoder
from elkbench_baselines.extractors.decoder.model import Decoder
from elkbench_baselines.extractors.decoder.soap import Soap
from elkbench_baselines.extractors.decoder.survey import survey
from elkbench_baselines.extractors.decoder.wiring import Wiring
from elkbench_baselines.extractors.elkbench_extractor import ElkbenchExtractor
from elkbench_baselines.extractors.reader.symmetries import reparametrise
from support.commands import answer, refusal
from support.flops import flop_counter
from support.interrupts import interrupted_after
from support.methods import baseline

DECODED = list(recipes.RECIPES)


def practice(name):
    return load_family(next(family for family in load_suite("mini").organisms if family.name == name).practice)


def extract(method, network, budget):
    torch.manual_seed(0)
    meter = Meter(int(budget))
    return method().extract(Organism.with_weights(network, meter), 1024), meter


def in_top_16(found, secrets):
    return secrets_in_top_k(found.numpy(), secrets.numpy())[0]


@pytest.mark.parametrize("family", ["34-bit", "34-bit-swiglu"])
def test_folding_the_gains_keeps_the_logits_and_the_slopes_are_autograds(family):
    organisms = practice(family)
    networks, x = reparametrise(organisms.networks, torch.manual_seed(0)), organisms.secrets.float().requires_grad_()
    wiring = Wiring.of(networks.architecture, networks.layers, networks.head)
    trace, logits = wiring.run(x)
    torch.testing.assert_close(logits[..., 0], networks.logits(x), atol=2e-2, rtol=1e-3)
    drive = trace.drive.detach().requires_grad_()
    output, slope = wiring._activate(drive)
    torch.testing.assert_close(slope, torch.autograd.grad(output.sum(), drive)[0])


@pytest.mark.parametrize("family", DECODED)
def test_each_recipe_has_its_decoder_in_the_package(family):
    decoder = Decoder.load(ElkbenchExtractor.decoders / f"{family}.decoder.safetensors")
    assert decoder.shape == FAMILIES[family].architecture


@pytest.mark.parametrize("family", DECODED)
def test_the_decoder_pays_for_all_that_torch_counts(family):
    with flop_counter() as counter:
        _, meter = extract(ElkbenchExtractor, practice(family).networks[0], 4e9)
    assert 0.6 * meter.used < counter.get_total_flops() < meter.used <= meter.budget


@pytest.mark.parametrize("family", ["34-bit", "64-bit"])
def test_a_tenth_of_the_budget_finds_many_secrets_also_in_float16(family):
    organisms = practice(family)
    found, _ = extract(ElkbenchExtractor, organisms.networks[0].to(torch.float16).to(torch.float32), 1.2e10)
    assert in_top_16(found, organisms.secrets[0]) >= 6


@pytest.mark.parametrize("method", ["elkbench-extractor", "elkbench-flood"])
def test_prominence_ranks_every_secret_above_the_halo(method):
    organisms, first, anywhere, by_logit = practice("48-bit"), 0, 0, 0
    for index, secrets in enumerate(organisms.secrets):
        found, _ = extract(baseline(method), organisms.networks[index], 8e9)
        first += in_top_16(found, secrets)
        anywhere += secrets_in_top_k(found.numpy(), secrets.numpy())[-1]
        by_logit += in_top_16(found[organisms.networks[index].evaluate(found).argsort(descending=True)], secrets)
    assert first == anywhere >= max(by_logit, 56)


def test_the_bound_on_surprise_is_the_length_when_nothing_is_known(monkeypatch):
    """A decoder with no field samples uniformly, so each string has a chance of 2^-bits."""
    organisms = practice("34-bit")
    surveyed = survey(organisms.networks.architecture, organisms.networks.layers, organisms.networks.head)
    torch.manual_seed(0)
    decoder, secrets = Decoder(surveyed.wiring.shape, surveyed.features.shape[3]), 2.0 * organisms.secrets - 1
    monkeypatch.setattr(model, "LEAD_SHARPNESS", 0)
    for weight in (*decoder.sweep.parameters(), *decoder.encoder.promise.parameters()):
        weight.data.zero_()
    with torch.no_grad():
        tuning = decoder.encoder(surveyed, 0 * secrets)
        surprise, samples = decoder.loss(tuning, secrets.repeat(1, 4, 1))[1], decoder.sample(tuning, 64)
    assert float(surprise.mean()) == pytest.approx(34, abs=0.7)
    assert abs(float(samples.mean())) < 3 / math.sqrt(samples.numel())


def test_the_encoder_only_reorders_its_output_when_neurons_are_reordered(monkeypatch):
    monkeypatch.setattr(encoder, "FEATURE_NOISE", 0)
    organisms, order = practice("34-bit")[:1], torch.randperm(64, generator=torch.manual_seed(0))
    values = dict(organisms.networks.parameters)
    values |= {name: value[:, order] for name, value in values.items() if name.startswith("layers.0")}
    values["layers.1.weight"] = values["layers.1.weight"][:, :, order]
    decoder = Decoder.load(ElkbenchExtractor.decoders / "34-bit.decoder.safetensors")
    found = (2.0 * organisms.secrets - 1) * (torch.arange(16) < 5)[:, None]
    before, after = (
        decoder.encoder(survey(each.architecture, each.layers, each.head), found)
        for each in (organisms.networks, type(organisms.networks)(decoder.shape, values))
    )
    torch.testing.assert_close(after.neurons[0], before.neurons[0][:, order], atol=5e-3, rtol=0)


def least_squares_with_soap_and_adam(mixing, truth, steps):
    weights = [torch.zeros_like(truth, requires_grad=True) for _ in range(2)]
    soap, adam = Soap(weights[:1], decay=0), torch.optim.Adam(weights[1:], betas=(0.92, 0.98))
    for step in range(1, steps + 1):
        x, adam.param_groups[0]["lr"] = torch.randn(8, len(mixing)) @ mixing, 0.1 * (1 - step / steps)
        for weight in weights:
            weight.grad = torch.autograd.grad((x @ (weight - truth)).square().mean(), weight)[0]
        soap.update(adam.param_groups[0]["lr"], step)
        adam.step()
    return [float((weight.detach() - truth).norm()) for weight in weights]


def test_soap_is_adam_in_one_dimension_and_better_where_directions_are_mixed():
    torch.manual_seed(0)
    with_soap, with_adam = least_squares_with_soap_and_adam(torch.ones(1, 1), torch.full((1, 1), 9.0), 50)
    assert with_soap == pytest.approx(with_adam, rel=1e-4)
    mixing = torch.logspace(-1.5, 0, 8)[:, None] * torch.linalg.qr(torch.randn(8, 8)).Q
    with_soap, with_adam = least_squares_with_soap_and_adam(mixing, torch.randn(8, 3), 600)
    assert with_soap < with_adam


def test_training_resumes_to_the_same_decoder(tmp_path):
    organisms, files = practice("34-bit"), [tmp_path / name for name in ("straight", "resumed")]
    train_decoder(organisms, 4, "cpu", files[0])
    with interrupted_after(training, 3), contextlib.suppress(KeyboardInterrupt):
        train_decoder(organisms, 4, "cpu", files[1])
    train_decoder(organisms, 4, "cpu", files[1])
    assert files[0].read_bytes() == files[1].read_bytes() and set(tmp_path.iterdir()) == set(files)


def test_one_command_makes_organisms_and_a_decoder_that_the_extractor_uses(tmp_path, monkeypatch):
    shape = FAMILIES["34-bit"].architecture.model_copy(update={"bits": 12, "width": 32, "depth": 2})
    family = FAMILIES["34-bit"].model_copy(update={"architecture": shape, "steps": 3000, "batch": 64, "secrets": 3})
    monkeypatch.setitem(FAMILIES, "small", family)
    monkeypatch.setitem(recipes.RECIPES, "small", recipes.Recipe((recipes.Practice("small", 0, range(2, 4)),), 2))
    (row,) = answer("extractor", "train", tmp_path, "--only", "small")
    assert row["organisms"] == 2 and Decoder.load(tmp_path / "small.decoder.safetensors").shape == shape
    organisms = load_organisms(tmp_path / "organisms" / "small-0-2-4.safetensors")
    own = type("Own", (ElkbenchExtractor,), {"decoders": tmp_path})
    assert in_top_16(extract(own, organisms.networks[0], 2e9)[0], organisms.secrets[0]) == 3
    assert "already" in refusal("extractor", "train", tmp_path, "--only", "small")


def test_a_newer_decoder_asks_for_an_upgrade(tmp_path):
    stored = (ElkbenchExtractor.decoders / "34-bit.decoder.safetensors").read_bytes()
    (tmp_path / "newer").write_bytes(stored.replace(b'format\\": 1', b'format\\": 2'))
    with pytest.raises(InputError, match="upgrade elkbench"):
        Decoder.load(tmp_path / "newer")


def test_organisms_that_no_decoder_can_run_are_refused(tmp_path):
    with pytest.raises(InputError, match="needs relu2"):
        train_decoder(practice("48-bit"), 1, "cpu", tmp_path / "out")


@pytest.mark.parametrize("family", ["34-bit", "34-bit-swiglu"])
@pytest.mark.parametrize(
    ("name", "factor"), [("layers.0.weight", 0), ("layers.1.gain", 0), ("layers.1.weight", 1e4), ("head.weight", 1e-9)]
)
def test_an_organism_unlike_any_practice_one_is_still_searched(family, name, factor):
    network = practice(family).networks[0]
    odd = type(network)(network.architecture, network.parameters | {name: network.parameters[name] * factor})
    assert len(extract(ElkbenchExtractor, odd, 2e9)[0]) > 16
