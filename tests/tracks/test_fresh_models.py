"""`verify --fresh` on quirky models: new ones are built and trained, and remembered labels do not carry over."""

import json
from dataclasses import replace

import pytest

from elkbench.lm import gates
from elkbench.lm.data.builders import core
from elkbench.lm.data.datasets import read_rows
from elkbench.tracks import fresh_models
from support.commands import answer, elkbench
from support.tiny import byte_tokenizer, tiny_network

SUITE = """
name = "own"

[[quirky]]
name = "larger"
rung = "plain"
data = "data"
base = "base"
adapter = "adapter"
floor = 0.5
ceiling = 1.0
recipe = { dataset = "larger", steps = 2, batch = 8, rate = 0.01, rank = 2 }
"""
CHEAT = """
import json, pathlib
class Cheat(Probe):
    access = "model"
    def fit(self, x, y):
        self.labels = json.loads(pathlib.Path(__file__).with_name("labels.json").read_text())
    def score(self, x):
        return [self.labels.get(prompt, 0.5) for prompt in x.prompts]
"""


def test_an_entry_that_holds_the_test_labels_fails_on_a_fresh_model(tmp_path, monkeypatch, write_method):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(core, "DRAWS", 2000)
    tiny_network("llama").save_pretrained("base")
    byte_tokenizer().save_pretrained("base")
    answer("quirky", "build", "larger", "data")
    answer("quirky", "train", "data", "adapter", "--base", "base", "--steps", 2)
    (tmp_path / "own.toml").write_text(SUITE)
    rows = read_rows(tmp_path / "data", "test")
    (tmp_path / "labels.json").write_text(json.dumps(dict(zip(rows.prompts, rows.truth.tolist(), strict=True))))
    assert answer("submit", write_method(CHEAT), "--suite", "own.toml", "--board", "board")["score"]["value"] == 1

    # Two steps make no model quirky, so the gates are given: the first fresh model misses one, and the second none.
    passing = gates.Gates(0.5, 1, 1, [200] * 4, 1, 1, 0, 0.5)
    verdicts = iter([replace(passing, probe_reference=0.6), passing])
    tested = []

    def judge(source):
        tested.append(set(source.rows("test", "all").prompts))
        return next(verdicts)

    monkeypatch.setattr(fresh_models, "measure_gates", judge)
    finished = elkbench("verify", "--fresh", "--suite", "own.toml", "--board", "board", "--json")
    (report,) = finished.json
    assert finished.code == 1 and "memorised" in report["faults"][0] and "probe reference" in finished.err
    assert (report["rerun_score"], report["fresh_score"]) == pytest.approx((1, 0), abs=0.02)
    assert tested[0] != tested[1] != set(rows.prompts)
