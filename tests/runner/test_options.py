"""--seeds, --set and --debug, and what an entry records of them and of its packages."""

import os
import sys

import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

import elkbench
from elkbench.common.storage import installed_version
from elkbench.results.resamples import HEADLINE
from support.commands import answer, refusal, scores
from support.commands import elkbench as command
from support.hub import Repository, stand_in_hub
from support.methods import extractor, probe

RANDOM = probe("return x.last_token[:, 1] @ self.direction", fit="self.direction = torch.randn(32)")
LAYERED = """
    class Mine(Probe):
        layer, note = 0, ""
        def __init__(self):
            self.seen, self.feature = self.layer, 0
        def fit(self, x, y):
            assert self.seen == self.layer
        def score(self, x):
            return x.last_token[:, self.layer, self.feature]
"""


def test_seeds_give_the_mean_of_single_runs_and_an_interval_that_covers_them(own_toy, write_method):
    file, text = write_method(RANDOM), own_toy.read_text()
    one, three = (elkbench.run(file, own_toy, seeds=count) for count in (None, 3))
    assert (one.seeds, three.seeds) == (1, 3) and one.suite == three.suite
    assert np.array_equal(three.resamples()[HEADLINE][2::3], one.resamples()[HEADLINE][2::3])
    singles = [one]
    for seed in (1, 2):
        own_toy.write_text(f"seed = {seed}\n{text}")
        singles.append(elkbench.run(file, own_toy))
    assert three.cells[0].details["by_seed"] == [each.cells[0].value for each in singles]
    assert three.score.value == pytest.approx(np.mean([each.score.value for each in singles]))
    assert all(three.score.low < each.score.value < three.score.high for each in singles)


def test_a_suites_seeds_hold_for_random_probes_and_the_entry_is_rescored_and_rerun(own_toy, write_method, tmp_path):
    own_toy.write_text("seeds = 2\n" + own_toy.read_text())
    where = "--suite", own_toy, "--board", tmp_path / "board"
    log = f"print(file=open({str(tmp_path / 'fits')!r}, 'a'))"
    assert answer("run", write_method(probe(fit=log)), *where)["seeds"] == 1 == len((tmp_path / "fits").read_text())
    assert [answer("run", "icm", *where, *more)["seeds"] for more in ([], ["--seeds", 3])] == [1, 3]
    assert answer("run", write_method(RANDOM), *where)["seeds"] == 2
    assert "at least 2 seeds" in refusal("submit", write_method(RANDOM), *where, "--seeds", 1)
    entry = answer("submit", write_method(RANDOM), *where, "--seeds", 3)
    assert entry["seeds"] == 3 and answer("verify", *where, "--rerun")[0]["rerun_score"] == entry["score"]["value"]
    assert "between 1 and 100" in refusal("run", "icm", *where, "--seeds", 0)


def test_settings_act_as_an_edit_would_and_a_rerun_has_them(toy, write_method, tmp_path):
    where = "--suite", toy, "--board", tmp_path / "board"
    expected = answer("run", write_method(probe("return x.last_token[:, 2, 5]")), *where)
    typed = ["--set=layer=2", "--set=feature=5", "--set=note=a=b", "--set=name=other"]
    entry = answer("submit", write_method(LAYERED), *where, *typed)
    assert scores(entry) == scores(expected) and entry["name"] == "other"
    assert entry["settings"] == {"layer": 2, "feature": 5, "note": "a=b", "name": "other"}
    assert answer("verify", *where, "--rerun")[0]["rerun_score"] == entry["score"]["value"]
    for setting, words in {
        "layre=1": "layer",
        "score=1": "no attribute",
        "layer": "NAME=VALUE",
        "layer=NaN": "finite",
    }.items():
        assert words in refusal("run", write_method(LAYERED), *where, "--set", setting)
    assert "another method" in refusal("submit", "icm", *where, "--set", "name=mine")


def test_settings_are_an_estimators_parameters(toy):
    edited = elkbench.run(RidgeClassifier(alpha=1e4), toy)
    assert elkbench.run(RidgeClassifier(), toy, settings={"alpha": 1e4}).cells[0].details == edited.cells[0].details


def test_debug_runs_practice_cells_here_with_the_same_score_and_leaves_no_trace(
    toy, write_method, tmp_path, monkeypatch
):
    (tmp_path / "sibling.py").touch()
    file = write_method("import sibling\n" + RANDOM.replace("self.direction = ", "breakpoint(); self.direction = "))
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    expected = answer("run", file, "--suite", toy, "--practice")
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["y"]))

    def state():
        return (
            [*sys.path],
            dict(os.environ),
            torch.get_num_threads(),
            torch.get_rng_state().tolist(),
            "sibling" in sys.modules,
        )

    before = state()
    assert scores(answer("run", file, "--suite", toy, "--debug")) == scores(expected)
    assert len(stops) == 1 and state() == before


def test_debug_runs_the_callers_own_class_and_shows_the_traceback(own_toy, capsys):
    own_toy.write_text(own_toy.read_text() + 'practice.weights = "tiny.safetensors"\n')
    seen = []

    class Mine(elkbench.Extractor):
        access = "queries"

        def extract(self, organism, k):
            seen.append(organism.logits(torch.zeros(3, organism.bits)))
            return [] if len(seen) == 1 else 1 / 0

    result = elkbench.run(Mine, own_toy, debug=True)
    assert [cell.status for cell in result.cells] == ["ok", "error"] and len(seen) == 2
    assert "Traceback" in capsys.readouterr().err


def test_an_entry_records_the_packages_that_it_imports_and_a_rerun_names_the_missing(
    toy, write_method, tmp_path, monkeypatch
):
    (tmp_path / "site" / "rare_tools-1.2.dist-info").mkdir(parents=True)
    (tmp_path / "site" / "rare_tools-1.2.dist-info" / "METADATA").write_text("Name: rare-tools\nVersion: 1.2\n")
    (tmp_path / "site" / "rare_tools-1.2.dist-info" / "top_level.txt").write_text("rare\n")
    (tmp_path / "site" / "rare.py").touch()
    (tmp_path / "own").mkdir()
    where = "--suite", toy, "--board", tmp_path / "board"
    lines = [f"import sys; sys.path.append({str(tmp_path / 'site')!r})", "import json, rare", "if not k: import yaml"]
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "site")
        entry = answer("submit", write_method(extractor(*lines, "return []"), "own/method.py"), *where)
    packages = entry["environment"]["packages"]
    assert packages["rare-tools"] == "1.2" and "PyYAML" not in packages
    installed_version.cache_clear()
    assert "without these packages: rare-tools==1.2" in command("verify", *where, "--rerun").out


def test_large_weights_come_from_the_hub_at_a_commit(toy, write_method, tmp_path, monkeypatch):
    with pytest.raises(elkbench.InputError, match="commit's hash"):
        elkbench.hub_file("me/weights", "layer.txt", revision="main")
    with stand_in_hub(tmp_path / ".hf") as hub:
        hub.repositories["me/weights"] = Repository({"layer.txt": b"2"})
        for name, value in hub.environment.items():
            monkeypatch.setenv(name, value)
        header = f"layer = int(hub_file('me/weights', 'layer.txt', revision={'a' * 40!r}).read_text())"
        result = answer("run", write_method(probe(fit="assert self.layer == 2", header=header)), "--suite", toy)
    assert list(result["source"]["sha256"]) == ["method.py"]


def test_a_practice_result_has_the_rows_that_give_its_score(toy):
    result = elkbench.run("mahalanobis-diff-means", toy, practice=True)
    rows = result.rows()
    assert roc_auc_score(rows.character == "Bob", rows.score) == pytest.approx(result.score.value)
    assert set(rows.cell) == {"parity"}
    with pytest.raises(elkbench.InputError, match="practice=True"):
        elkbench.run("diff-means", toy).rows()
