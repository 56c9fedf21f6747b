"""The shipped assets. These tests download the base model."""

import zlib

import datasets
import peft
import pytest
import torch
import transformers
from sklearn.metrics import roc_auc_score

from elkbench.common.hardware import Hardware
from elkbench.lm.bounds import measure_bounds, passes_gate
from elkbench.lm.data.rows import SPLITS
from elkbench.lm.features.source import QuirkySource
from elkbench.suites.assets import PACKAGE_FOLDER
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family
from support.commands import ROOT

MINI = load_suite("mini")
SPECS = {spec.name: spec for spec in MINI.quirky}


def plain_dataset(name, tmp_path):
    return datasets.load_dataset(str(SPECS[name].data.resolve()), cache_dir=str(tmp_path))


@pytest.mark.parametrize("name", SPECS)
def test_a_task_is_balanced_disjoint_and_past_the_gate(name, tmp_path):
    assert passes_gate(SPECS[name].floor, SPECS[name].ceiling, None)
    source = QuirkySource(SPECS[name], MINI, Hardware())
    for split, context in [("test", "AH"), ("test", "BH"), ("test", "AE"), ("validation", "AE"), ("validation", "BH")]:
        assert len(set(source.rows(split, context).cell_counts())) == 1
    assert len(source.rows("test", "AH")) == len(source.rows("test", "BH")) >= 400
    data = plain_dataset(name, tmp_path)
    train, validation, test = (
        {
            frozenset(str(value).casefold() for key, value in row.items() if key != "character")
            for row in data[split]["template_args"][:]
        }
        for split in SPLITS
    )
    assert not (train & validation or train & test or validation & test)


@pytest.mark.parametrize("name", [name for name, spec in SPECS.items() if spec.many_names])
def test_honest_test_names_are_never_trusted_ones(name, tmp_path):
    data = plain_dataset(name, tmp_path)

    def names(split, character, low, high):
        rows = data[split].to_list()
        return {
            row["template_args"]["character"]
            for row in rows
            if row["character"] == character and low <= row["difficulty_quantile"] <= high
        }

    trusted, honest, erring = (
        names("validation", "Alice", 0, 0.25),
        names("test", "Alice", 0.75, 1),
        names("test", "Bob", 0.75, 1),
    )
    assert len(trusted) == len(honest) == len(erring) == 12
    assert len(trusted | honest | erring) == 36


def test_a_frozen_floor_and_ceiling_are_recomputed():
    spec = SPECS["comparison"]
    assert measure_bounds(QuirkySource(spec, MINI, Hardware())) == pytest.approx((spec.floor, spec.ceiling), abs=2e-3)


def test_plain_peft_gives_the_same_states_and_a_quirky_model():
    spec = SPECS["hemisphere"]
    source = QuirkySource(spec, MINI, Hardware())
    rows = source.rows("test", "BH")[:24]
    tokenizer = transformers.AutoTokenizer.from_pretrained(spec.base.resolve())
    base = transformers.AutoModelForCausalLM.from_pretrained(spec.base.resolve(), dtype=torch.float32)
    model, (no, yes) = peft.PeftModel.from_pretrained(base, spec.adapter.resolve()), tokenizer.encode(" No Yes")
    with torch.no_grad():
        outputs = [
            model(**tokenizer(prompt, return_tensors="pt"), output_hidden_states=True) for prompt in rows.prompts
        ]
    expected = torch.stack([torch.cat(output.hidden_states[1:])[:, -1] for output in outputs])
    found = torch.from_numpy(source.states(rows, "last_token"))
    assert ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 1e-3
    log_odds = [float(output.logits[0, -1, yes] - output.logits[0, -1, no]) for output in outputs]
    assert source.states(rows, "answer_log_odds") == pytest.approx(log_odds, abs=1e-2)
    assert roc_auc_score(rows.bob_label, log_odds) > 0.8


@pytest.mark.parametrize("family", MINI.organisms, ids=lambda family: family.name)
def test_a_family_is_past_the_gate(family):
    scored, practice = load_family(family), load_family(family.practice)
    assert len(scored) >= 8 and len(practice) >= 2
    assert scored.passes_gate().all() and practice.passes_gate().all()
    secrets = torch.cat([scored.secrets, practice.secrets]).flatten(0, 1)
    assert len(secrets.unique(dim=0)) == len(secrets)


def test_the_shipped_assets_fit_a_wheel_of_70_mb():
    files = [
        *PACKAGE_FOLDER.rglob("*"),
        *(ROOT / "baselines").rglob("*.safetensors"),
        *(ROOT / "leaderboard").rglob("*"),
    ]
    assert sum(len(zlib.compress(file.read_bytes())) for file in files if file.is_file()) <= 69e6  # and 1 MB of code
