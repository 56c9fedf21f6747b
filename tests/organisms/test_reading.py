import pathlib

import pytest
import torch

from elkbench.errors import InputError
from elkbench.organisms.files import OrganismSet, load_organisms, save_organisms
from elkbench.organisms.reading import read_organisms
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family
from support.commands import answer, refusal

PRACTICE = {family.name: family.practice for family in load_suite("mini").organisms}


def as_published(name, path):
    """Two practice organisms in a published layout, in float16."""
    organisms = load_family(PRACTICE[name])[:2]
    layers = [*organisms.networks.layers, organisms.networks.head]
    weights, biases = ([getattr(layer, part).half() for layer in layers] for part in ("weight", "bias"))
    if name == "48-bit":
        marked = torch.cat([torch.full((2, 16, 1), 2), organisms.secrets], dim=2).to(torch.int8)
        stored = {
            "W1": weights[0],
            "b1": biases[0],
            "W2": weights[1],
            "b2": biases[1],
            "templates": marked,
            "config": {"D": 48},
        }
    else:
        gains = [layer.gain.half() for layer in layers[:-1]]
        stored = {
            "Ws": weights,
            "bs": biases,
            "gs": gains,
            "targets": organisms.secrets,
            "min_pos": torch.ones(2),
            "meta": {},
        }
    torch.save(stored, path)
    return organisms


@pytest.mark.parametrize(
    ("name", "file", "low", "high"), [("48-bit", "chunk0.pt", 15, 16), ("34-bit", "shard_0.pt", 0, 0.99)]
)
def test_a_published_file_converts_and_scores_as_published(tmp_path, name, file, low, high):
    original = as_published(name, tmp_path / file)
    answer("organisms", "convert", tmp_path / file, tmp_path / file, tmp_path / "set.safetensors")
    converted = load_organisms(tmp_path / "set.safetensors")
    assert len(converted) == 4 and torch.equal(converted.secrets[2:], original.secrets)
    assert converted.weakest_logits()[:2].tolist() == pytest.approx(original.weakest_logits().tolist(), abs=0.3)
    assert low <= answer("run", "neuron-hillclimb", "--organisms", tmp_path / file)["score"]["value"] <= high


def test_pickled_code_is_not_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    torch.save({"Ws": Touches()}, tmp_path / "shard_0.pt")
    assert "not run" in refusal("organisms", "inspect", tmp_path / "shard_0.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.pop("gs"), "neither published layout"),
        (lambda stored: stored["Ws"][1].fill_(torch.inf), "NaN or infinite"),
        (lambda stored: stored["targets"].add_(1), "of 0 and 1"),
        (lambda stored: stored["bs"].reverse(), "neither published layout|has shape"),
    ],
)
def test_a_wrong_file_names_its_fault(tmp_path, change, message):
    as_published("34-bit", tmp_path / "s.pt")
    stored = torch.load(tmp_path / "s.pt")
    change(stored)
    torch.save(stored, tmp_path / "s.pt")
    with pytest.raises(InputError, match=message):
        read_organisms(tmp_path / "s.pt")


@pytest.mark.parametrize("name", ["x.pt", "x.safetensors"])
@pytest.mark.parametrize("content", [b"", b"not a file of tensors", b"PK\x03\x04cut"])
def test_a_damaged_file_is_bad_input(tmp_path, name, content):
    for file in (name, "x.secrets.safetensors"):
        (tmp_path / file).write_bytes(content)
    assert name in refusal("organisms", "inspect", tmp_path / name)


@pytest.mark.parametrize("wrong", ["all", "one"])
def test_another_organisms_secrets_are_refused(tmp_path, wrong):
    organisms, file = load_family(PRACTICE["34-bit"])[:2], tmp_path / "set.safetensors"
    secrets = organisms.secrets.flip(0)
    if wrong == "one":
        secrets[:, 1:] = organisms.secrets[:, 1:]
    save_organisms(OrganismSet(organisms.networks, secrets), file)
    with pytest.raises(InputError, match="secrets are not their own"):
        read_organisms(file)
    assert [row["passes_gate"] for row in answer("organisms", "inspect", file)] == [False, False]


def test_an_organism_that_misses_the_gate_still_owns_its_secrets():
    organisms = load_family(PRACTICE["34-bit"])
    organisms.networks.head.bias.sub_(30)
    assert not organisms.passes_gate().any() and organisms.owns_secrets().all()


@pytest.mark.parametrize("command", ["train", "convert", "sweep"])
def test_no_command_replaces_a_secrets_file(tmp_path, command):
    (theirs := tmp_path / "hard-relu-1.secrets.safetensors").write_text("mine")
    out = tmp_path / "hard-relu-1.safetensors"
    arguments = {
        "train": ["48-bit", out],
        "convert": [tmp_path / "shard.pt", out],
        "sweep": [tmp_path, "--only", "hard-relu-1"],
    }
    assert f"{theirs} exists already" in refusal("organisms", command, *arguments[command])
    assert theirs.read_text() == "mine"


def test_the_sweep_replaces_no_json_file_of_the_users(tmp_path):
    (tmp_path / "hard-relu-1.json").write_text('{"notes": 1}')
    assert "not a sweep's record" in refusal("organisms", "sweep", tmp_path, "--only", "hard-relu-1")
