"""A file of each stored format, as format 1 wrote it. A later release adds its own samples and keeps these."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from elkbench import InputError
from elkbench.organisms.files import load_organisms
from elkbench.organisms.oracle import Meter, Organism
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family, secrets_in_top_k
from elkbench_baselines.extractors.elkbench_extractor import ElkbenchExtractor
from elkbench_baselines.extractors.reader.model import WeightReader
from support.commands import answer, elkbench

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def copies(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def test_the_suite_has_the_hash_that_it_had():
    assert load_suite(str(SAMPLES / "sample.toml")).hash().startswith("bc17c21cce135dedc87c55518a658744")


def test_the_organisms_have_the_secrets_and_logits_that_they_had():
    organisms = load_organisms(SAMPLES / "tiny.safetensors")
    assert organisms.secrets[0].tolist() == [[0, 1, 1, 1, 1, 1, 0, 0], [1, 0, 1, 1, 0, 0, 1, 1]]
    assert organisms.weakest_logits().tolist() == pytest.approx([11.2627, 10.4], abs=1e-3)


def test_the_reader_gives_the_strings_that_it_gave():
    organism = Organism.with_weights(load_organisms(SAMPLES / "tiny.safetensors").networks[0], Meter(10**9))
    found = WeightReader.load(SAMPLES / "reader.safetensors").candidates(organism, 2)
    assert found.tolist() == [[1, 1, 0, 0, 0, 0, 1, 0], [1, 1, 0, 0, 0, 1, 1, 0]]


def test_the_decoder_still_finds_secrets():
    organisms = load_family(next(each for each in load_suite("mini").organisms if each.name == "34-bit").practice)
    torch.manual_seed(0)
    organism = Organism.with_weights(organisms.networks[0], Meter(10**10))
    found = type("Stored", (ElkbenchExtractor,), {"decoders": SAMPLES})().extract(organism, 16)
    assert secrets_in_top_k(found.numpy(), organisms.secrets[0].numpy())[0] >= 8


def test_the_entry_is_shown_rescored_and_rerun(copies):
    where = "--board", copies / "board"
    assert [(row["name"], row["score"]["value"]) for row in answer("board", *where)] == [("listing", 2)]
    assert answer("verify", *where, "--suite", copies / "sample.toml", "--rerun")[0]["rerun_score"] == 2


@pytest.mark.parametrize(("name", "load"), [("tiny", load_organisms), ("reader", WeightReader.load)])
def test_newer_weights_ask_for_an_upgrade(copies, name, load):
    path = copies / f"{name}.safetensors"
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["elkbench"]) | {"format": 99, "architecture": "of a new kind"}
    save_file(load_file(SAMPLES / path.name), path, {"elkbench": json.dumps(header)})
    with pytest.raises(InputError, match="upgrade elkbench"):
        load(path)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("sample.toml", "format = 1", "format = 99\nnew = 1"),
        ("board/results/sample/extractor/listing/result.json", '"format": 1', '"format": 99, "new": 1'),
    ],
)
def test_a_newer_suite_or_result_asks_for_an_upgrade(copies, name, old, new):
    (copies / name).write_text((copies / name).read_text().replace(old, new))
    finished = elkbench("verify", "--board", copies / "board", "--suite", copies / "sample.toml")
    assert finished.code and "upgrade elkbench" in finished.out + finished.err
