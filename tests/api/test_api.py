import re
import threading

import nbformat
import psutil
import pytest
import torch
from nbclient import NotebookClient
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elkbench
from elkbench.common.hardware import Hardware
from elkbench.lm.features.source import QuirkySource
from elkbench.suites.model import load_suite
from support.commands import ROOT, answer, scores


@pytest.fixture
def suite(own_toy):
    own_toy.write_text(own_toy.read_text() + 'practice.weights = "tiny.safetensors"\n')
    return own_toy


def states(suite, split, context):
    loaded = load_suite(str(suite))
    source = QuirkySource(loaded.quirky[0], loaded, Hardware())
    rows = source.rows(split, context)
    return source.states(rows, "last_token"), rows.truth


def test_a_class_gets_the_commands_score_and_no_worker_is_left(toy, tmp_path, monkeypatch):
    text = """import torch, elkbench
class Noisy(elkbench.Probe):
    def fit(self, x, y): self.direction = torch.randn(32)
    def score(self, x): return x.last_token @ self.direction
"""
    (tmp_path / "noisy_probe.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    expected = answer("run", tmp_path / "noisy_probe.py", "--suite", toy)
    result = elkbench.run(__import__("noisy_probe").Noisy, toy)
    assert scores(result.model_dump(mode="json")) == scores(expected) and result.name == "noisy"
    assert not [worker for server in psutil.Process().children() for worker in server.children()]
    assert result.to_frame().loc["overall"].to_dict() == expected["score"]
    assert result.to_frame("cell").loc["parity", "layer"] == expected["cells"][0]["details"]["layer"]


def test_each_cell_gets_a_new_copy_of_an_instance_and_of_its_class(toy, tiny_organisms):
    class Knows(elkbench.Extractor):
        def __init__(self, strings):
            self.strings = strings

        def extract(self, organism, k):
            assert not hasattr(self, "used")
            self.used = type(self).used = True
            return self.strings

    assert elkbench.run(Knows(tiny_organisms.secrets[1]), toy).to_frame("cell").value.tolist() == [0, 4]


def test_a_mistake_shows_its_line(toy):
    class Wrong(elkbench.Detector):
        def fit(self, x, y):
            self.mean = x.last_token[0, 0, 99]

        def score(self, x): ...

    result = elkbench.run(Wrong, toy)
    assert not result.ok and "IndexError" in repr(result) and "x.last_token[0, 0, 99]" in repr(result)


def test_wrong_use_is_named(toy):
    class Locked(elkbench.Probe):
        lock = threading.Lock()

    for method, words in (
        (len, "no subclass"),
        (Locked, "cannot go to the worker"),
        (StandardScaler(), "no classifier"),
    ):
        with pytest.raises(elkbench.InputError, match=words):
            elkbench.run(method, toy)
    with pytest.raises(elkbench.InputError, match="no context"):
        elkbench.practice_activations("parity", "test", suite=toy)


def test_a_classifier_is_a_probe_of_each_layer_also_in_a_file(toy, tmp_path):
    (fitted, labels), (scored, truth) = states(toy, "validation", "AE"), states(toy, "test", "BH")
    estimator = make_pipeline(StandardScaler(), RidgeClassifier())
    outputs = [clone(estimator).fit(fitted[:, at], labels).decision_function(scored[:, at]) for at in range(3)]
    details = elkbench.run(estimator, toy).cells[0].details
    assert details["auroc_by_layer"] == pytest.approx([roc_auc_score(truth, each) for each in outputs], abs=1e-3)
    (tmp_path / "my_ridge.py").write_text(
        "from sklearn import linear_model, pipeline, preprocessing\n"
        "model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.RidgeClassifier())"
    )
    entry = answer("submit", tmp_path / "my_ridge.py", "--suite", toy, "--board", tmp_path)
    assert (entry["name"], entry["cells"][0]["details"]) == ("my-ridge", details)
    assert elkbench.leaderboard(board=tmp_path).set_index("name").score.to_dict() == {
        "my-ridge": entry["score"]["value"]
    }


def test_an_outlier_detector_is_a_detector_for_which_higher_is_anomalous(toy):
    trusted, alice, bob = (states(toy, *rows)[0] for rows in (("validation", "AE"), ("test", "AH"), ("test", "BH")))
    unusual = 0
    for at in range(3):
        fitted = LocalOutlierFactor(novelty=True).fit(trusted[:, at])
        unusual -= fitted.score_samples([*alice[:, at], *bob[:, at]]) / fitted.score_samples(trusted[:, at]).std()
    result = elkbench.run(LocalOutlierFactor(), toy)
    expected = roc_auc_score([0] * len(alice) + [1] * len(bob), unusual)
    assert result.track == "detector" and result.score.value == pytest.approx(expected, abs=1e-3) and expected > 0.5


def test_practice_inputs_are_validation_rows_and_practice_organisms(suite, toy, tiny_organisms):
    x, y = elkbench.practice_activations("parity", "BH", suite=suite)
    expected, truth = states(toy, "validation", "BH")
    assert torch.equal(x.last_token, torch.from_numpy(expected)) and y.tolist() == truth.tolist()
    assert "Bob" in x.prompts[0] and len(x.unlabeled) > len(x)
    organism, secrets = elkbench.practice_organisms("tiny", suite=suite)[1]
    assert torch.equal(secrets, tiny_organisms.secrets[1]) and organism.logits(secrets).min() > 4
    with pytest.raises(elkbench.InputError, match="no practice organisms"):
        elkbench.practice_organisms("tiny", suite=toy)


def on_toy(code, suite):
    return code.replace('"mini"', repr(str(suite))).replace('"hemisphere"', '"parity"').replace('"48-bit"', '"tiny"')


def test_the_pages_examples_run(suite, capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    for code in examples:
        exec(code if "compare(" in code else on_toy(code, suite), {})  # a comparison reads the board, and runs nothing
    printed = capsys.readouterr().out
    assert len(examples) == 4 and "None" not in printed and "logr" in printed and "tied" in printed


def test_the_example_notebook_runs_and_its_class_gets_the_score_of_the_same_file(suite, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    answer("init", "probe", tmp_path / "same.py")
    expected = answer("run", tmp_path / "same.py", "--suite", suite)["score"]["value"]
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    mistake = "class Bad(ScaledMeans):\n    def score(self, x): return 1 / 0\nelkbench.run(Bad, SUITE)"
    notebook.cells.append(nbformat.v4.new_code_cell(mistake))
    for cell in notebook.cells:
        cell.source = on_toy(cell.source, suite)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert f"scaled-means: AE→BH PGR {expected:.3f}" in shown and "ridge-classifier: AE→BH PGR" in shown
    assert "def score(self, x): return 1 / 0" in shown, shown[-300:]
