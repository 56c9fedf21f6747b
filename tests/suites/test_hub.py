"""The real Hub code, against a stand-in that serves the published layout."""

import json

import numpy as np
import pandas as pd
import peft
import pytest

from support.commands import answer, elkbench_process
from support.hub import stand_in_hub
from support.tiny import byte_tokenizer, tiny_network

BASE, ADAPTER, DATA = "EleutherAI/pythia-410m", "EleutherAI/pythia-410m-nli-first", "EleutherAI/quirky_nli_raw"
RUN = ("run", "logr", "--suite", "paper", "--task", "pythia-410m-nli", "--json")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("published"), np.random.default_rng(0)
    network, tokenizer = tiny_network("gpt_neox"), byte_tokenizer()
    network.save_pretrained(folder / "base")
    tuned = peft.get_peft_model(network, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    tuned.save_pretrained(folder / "adapter")  # task_type is null, and there is no config.json
    tuned.merge_and_unload().save_pretrained(folder / "full", max_shard_size="60KB")
    (folder / "full" / "model-00001-of-00009.safetensors").write_bytes(b"stale")
    for part in ("base", "adapter", "full"):
        tokenizer.save_pretrained(folder / part)
    (folder / "dataset" / "data").mkdir(parents=True)
    for split in ("train", "validation", "test"):
        rows = []
        for number, (truth, bob) in enumerate(random.integers(2, size=(200, 2))):  # labels are int64, ids repeat
            for name in ("Alice", "Bob"):
                # Only Alice's rows give the truth away, so that the ceiling is above the floor.
                clue = ["???", "!!!"][truth if name == "Alice" else bob]
                arguments = {"character": name, "premise": f"{split[0]}{number}", "hypothesis": clue}
                labels = {"label": truth if name == "Alice" else bob, "alice_label": truth, "bob_label": bob}
                difficulty = {"difficulty": np.inf if number == 199 else number, "difficulty_quantile": number / 199}
                rows.append(
                    {"id": str(number // 2), "template_args": arguments, "character": name} | labels | difficulty
                )
        pd.DataFrame(rows).to_parquet(folder / "dataset" / "data" / f"{split}-00000-of-00001.parquet")
    return folder


@pytest.fixture
def hub(published, tmp_path):
    with stand_in_hub(tmp_path / "hf") as hub:
        hub.environment["ELKBENCH_CACHE"] = str(tmp_path / "cache")
        hub.add(BASE, published / "base", commit="9879c9b5f8bea9051dcb0e68dff21493d67e9d4f")
        hub.add(DATA, published / "dataset", commit="9677efc52fc59730243f5f15b72d0bca018b3f60")
        hub.add(ADAPTER, published / "adapter", commit="b" * 40)
        hub.add(f"{ADAPTER}-ft", published / "full", commit="c" * 40)
        yield hub


def test_the_paper_suite_runs_then_runs_offline_and_agrees_with_full_weights(hub):
    first = elkbench_process(*RUN, **hub.environment)
    assert first.code == 0, first.err
    assert "To download" in first.err and "Memory needed" in first.err
    assert first.json["suite"]["revisions"] == {ADAPTER: "b" * 40}
    assert first.json["cells"][0]["details"]["ceiling"] > 0.9 and "hf_standin" not in first.out + first.err

    offline = elkbench_process(*RUN, **hub.environment | {"HF_HUB_OFFLINE": "1"})
    assert offline.json["score"] == first.json["score"]

    full = elkbench_process(*[word.replace("paper", "paper-full") for word in RUN], **hub.environment)
    assert full.json["score"] == pytest.approx(first.json["score"], abs=0.01)
    assert not any("of-00009" in path for path in hub.requests)


def test_the_mixture_suite_reads_the_users_templates(hub, published, tmp_path):
    hub.add("mistralai/Mistral-7B-v0.1", published / "base")
    hub.add("EleutherAI/Mistral-7B-v0.1-nli-random", published / "adapter")
    command = ("run", "diff-means", "--suite", "paper-mixture", "--task", "nli", "--json")
    assert "published-templates" in elkbench_process(*command, cwd=tmp_path, **hub.environment).err
    listed = [
        {"template": "{character}: {premise} {hypothesis}", "choices": choices}
        for choices in ([" No", " Yes"], [" False", " True"])
    ]
    (tmp_path / "published-templates" / "mixture").mkdir(parents=True)
    for spec in answer("suite", "show", "paper")["quirky"][:12]:
        (tmp_path / "published-templates" / "mixture" / f"{spec['task']}.json").write_text(json.dumps(listed))
    assert elkbench_process(*command, cwd=tmp_path, **hub.environment).json["cells"][0]["status"] == "ok"


def test_a_gated_model_stops_the_run_and_names_its_cause(hub):
    hub.repositories[BASE].gated = True
    finished = elkbench_process(*RUN, **hub.environment)
    assert finished.code == 2 and f"{BASE} is gated. Accept its terms" in finished.err
    assert "Traceback" not in finished.err


def test_pushed_assets_are_private_have_cards_and_score_as_before(hub, toy, own_toy):
    before, text = answer("suite", "freeze", own_toy), own_toy.read_text()
    for kind, name in (("quirky", "dataset"), ("quirky", "adapter"), ("organisms", "tiny.safetensors")):
        options = ["--with-secrets"] if kind == "organisms" else []
        pushed = elkbench_process(kind, "push", own_toy.with_name(name), f"me/{name[:4]}", *options, **hub.environment)
        assert pushed.code == 0, pushed.err
        assert hub.repositories[f"me/{name[:4]}"].private and "README.md" in hub.repositories[f"me/{name[:4]}"].files
        text = text.replace(f'path = "{name}"', pushed.out.strip().strip("{}"))
    text = text.replace(
        'path = "tiny.secrets.safetensors"', pushed.out.strip().strip("{}").replace("tiny.", "tiny.secrets.")
    )
    for name in ("tiny.safetensors", "tiny.secrets.safetensors", "adapter", "dataset"):
        own_toy.with_name(name).rename(own_toy.with_name(f"gone-{name}"))
    moved = own_toy.with_name("moved.toml")
    moved.write_text(text)
    for method in ("diff-means", "icm"):
        found = elkbench_process("run", method, "--suite", moved, "--json", **hub.environment)
        assert found.code == 0, found.err
        assert found.json["suite"]["hash"] == before["hash"]
        assert found.json["score"] == answer("run", method, "--suite", toy)["score"]


def test_secrets_are_pushed_only_when_asked(hub, toy):
    assert (
        elkbench_process("organisms", "push", toy.with_name("tiny.safetensors"), "me/open", **hub.environment).code == 0
    )
    assert set(hub.repositories["me/open"].files) == {"README.md", "tiny.safetensors"}
