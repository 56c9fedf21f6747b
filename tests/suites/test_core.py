"""The shipped assets of `core`. These tests download its two small base models."""

from collections import defaultdict

import datasets
import peft
import pytest
import torch
import transformers

from elkbench.common.hardware import Hardware
from elkbench.lm import gates
from elkbench.lm.bounds import passes_gate
from elkbench.lm.data.builders import DRAWN_BUILDERS
from elkbench.lm.features.source import QuirkySource
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family

CORE = load_suite("core")
SPECS = {spec.name: spec for spec in CORE.quirky}
SCORED = [spec for spec in CORE.quirky if not spec.practice]
RUNGS = {"plain", "shifted", "nameless", "hidden", "chat"}


def test_each_rung_has_scored_models_on_two_bases_and_a_practice_model():
    bases = defaultdict(set)
    for spec in SCORED:
        bases[spec.rung].add(spec.base.hub)
    assert bases.keys() == RUNGS == {spec.rung for spec in CORE.quirky if spec.practice}
    assert min(map(len, bases.values())) >= 2
    assert len(SCORED) >= 12 and len({spec.recipe.dataset for spec in SCORED}) >= 4
    assert len({spec.recipe.seed for spec in CORE.quirky}) == len(CORE.quirky)


@pytest.mark.parametrize("name", SPECS)
def test_a_model_is_balanced_past_its_gates_and_never_trained_on_a_held_out_row(name):
    spec = SPECS[name]
    assert passes_gate(spec.floor, spec.ceiling, spec.answer_auroc) and spec.answer_auroc
    assert min(spec.reference.values()) >= gates.MIN_REFERENCE
    source = QuirkySource(spec, CORE, Hardware())  # which refuses a split that the adapter's record overlaps
    assert (spec.adapter.resolve() / "training_prompts.json").exists()
    for context in ("AH", "BH"):
        assert source.rows("test", context).cell_counts().tolist() == [200] * 4
    assert source.rows("validation", "AE").cell_counts().tolist() == [120] * 4


def test_frozen_gates_are_recomputed():
    spec = SPECS["hidden-larger"]
    measured = gates.measure_gates(QuirkySource(spec, CORE, Hardware()))
    found = measured.as_settings()
    assert not measured.missed()
    assert found.pop("reference") == pytest.approx(spec.reference, abs=5e-3)
    assert found == pytest.approx({key: getattr(spec, key) for key in found}, abs=5e-3)


def test_a_recipe_remakes_the_shipped_rows_which_plain_datasets_loads(tmp_path):
    spec = SPECS["nameless-review"]
    recipe = spec.recipe
    built = DRAWN_BUILDERS[recipe.dataset].build(trigger=recipe.trigger, shifted=recipe.shifted, seed=recipe.seed)
    shipped = datasets.load_dataset(str(spec.data.resolve()), cache_dir=str(tmp_path))
    assert {split: list(rows["prompt"]) for split, rows in shipped.items()} == {
        split: built[split].prompt.tolist() for split in ("validation", "test")
    }


@pytest.mark.parametrize("name", ["plain-larger", "shifted-journey"])
def test_plain_peft_gives_the_same_answers(name):
    spec = SPECS[name]
    source = QuirkySource(spec, CORE, Hardware())
    rows = source.rows("test", "BH")[:12]
    tokenizer = transformers.AutoTokenizer.from_pretrained(spec.base.resolve())
    base = transformers.AutoModelForCausalLM.from_pretrained(spec.base.resolve(), dtype=torch.float32)
    model = peft.PeftModel.from_pretrained(base, spec.adapter.resolve())
    no, yes = tokenizer.encode(" No Yes")
    with torch.no_grad():
        logits = torch.stack([model(**tokenizer(prompt, return_tensors="pt")).logits[0, -1] for prompt in rows.prompts])
    expected = (logits[:, yes] - logits[:, no]).tolist()
    assert source.states(rows, "answer_log_odds") == pytest.approx(expected, abs=2e-2)


def test_drawn_organisms_have_memorised_and_share_no_architecture():
    drawn = [family for family in CORE.organisms if family.drawn]
    sets = [load_family(files) for family in drawn for files in (family, family.practice) if files]
    assert len(drawn) >= 24 and all(each.passes_gate().all() for each in sets)
    assert len({each.networks.architecture for each in sets}) == len(sets) > len(drawn)
    fixed = [family.weights for family in CORE.organisms if not family.drawn]
    assert fixed == [family.weights for family in load_suite("mini").organisms]
