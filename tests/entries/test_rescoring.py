import json
import shutil

import numpy as np
import pytest
from safetensors.torch import save_file

from elkbench.organisms.files import save_organisms
from support.commands import ROOT, answer, elkbench, elkbench_process
from support.hub import stand_in_hub
from support.methods import probe


@pytest.fixture(scope="module")
def recorded(toy, tmp_path_factory):
    board = tmp_path_factory.mktemp("board")
    for method in ("diff-means", ROOT / "submissions" / "nearest_trusted.py", "icm"):
        answer("submit", method, "--suite", toy, "--board", board)
    return board


def test_entries_rescore_without_a_model_or_a_cache(recorded, toy, monkeypatch):
    monkeypatch.setattr("elkbench.lm.features.source.QuirkySource.states", None)
    assert [entry["ok"] for entry in answer("verify", "--board", recorded, "--suite", toy)] == [True] * 3


def edit_result(change):
    def edit(folder):
        result = json.loads((folder / "result.json").read_text())
        change(result)
        (folder / "result.json").write_text(json.dumps(result))

    return edit


def edit_arrays(change, name="predictions.npz"):
    def edit(folder):
        np.savez(folder / name, **{key: change(value) for key, value in dict(np.load(folder / name)).items()})

    return edit


def drop_source(folder):
    shutil.rmtree(folder / "source")
    edit_result(lambda result: result["source"].update(sha256={}))(folder)


def link_predictions(folder):
    (folder / "predictions.npz").unlink()
    (folder / "predictions.npz").symlink_to(folder / "result.json")


def pose_as_baseline(result):
    result["source"].update(method="elkbench_baselines.probes.logr:LogR")


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (edit_result(lambda result: result["score"].update(value=2.0)), "score and its predictions disagree"),
        (edit_result(lambda result: result["suite"].update(hash="0" * 64)), "suite hash"),
        (edit_result(lambda result: result["tasks"]["parity"].update(high=2.0)), "tasks and its predictions disagree"),
        (edit_result(lambda result: result["suite"].update(name="other")), "suite hash"),
        (edit_result(lambda result: result["suite"].update(whole=False)), "no score on the whole suite"),
        (edit_result(lambda result: result.update(access="model")), "its access has been edited"),
        (edit_result(lambda result: result.update(name="logr")), "folder should be toy/detector/logr"),
        (edit_result(lambda result: result.update(rerun={"date": result["created"], "sha256": ""})), "rerun mark"),
        (edit_result(lambda result: result["source"].update(sha256={"../result.json": ""})), "within the entry"),
        (edit_result(pose_as_baseline), "given as the baseline"),
        (edit_arrays(lambda ranks: np.roll(ranks, len(ranks) // 2)), "score and its predictions disagree"),
        (edit_arrays(lambda ranks: ranks.astype(np.uint32) * 2), "its predictions have been edited"),
        (edit_arrays(lambda ranks: ranks[:-1]), "not the ranks of"),
        (edit_arrays(lambda ranks: ranks.astype(object)), "cannot be scored"),
        (edit_arrays(lambda values: values + 1, "resamples.npz"), "resamples and its predictions disagree"),
        (lambda folder: (folder / "checksums.json").unlink(), "checksums.json is missing"),
        (lambda folder: (folder / "result.json").write_text("[" * 10**5), "recursion"),
        (lambda folder: (folder / "source" / "torch.py").touch(), "source/torch.py was added"),
        (drop_source, "lacks the method's own file"),
        (link_predictions, "symbolic link"),
        (lambda folder: (folder / "predictions.npz").write_text("cut"), "cannot be scored"),
        (lambda folder: next(folder.rglob("nearest_trusted.py")).write_text("edited"), "has been edited"),
    ],
)
def test_an_edit_is_named(recorded, toy, tmp_path, edit, fault):
    board = shutil.copytree(recorded, tmp_path / "board")
    edit(board / "results" / "toy" / "detector" / "nearest-trusted")
    finished = elkbench("verify", "--board", board, "--suite", toy)
    assert finished.code == 1 and fault in finished.out and "2 of 3" in finished.out


def test_credits_can_be_corrected_by_hand(recorded, toy, tmp_path):
    board = shutil.copytree(recorded, tmp_path / "board")
    edit_result(lambda result: result.update(author="A", description="B"))(board / "results/toy/probe/diff-means")
    assert answer("verify", "diff-means", "--board", board, "--suite", toy)[0]["ok"]


def test_predictions_past_the_limit_are_not_unpacked(recorded, toy, monkeypatch):
    monkeypatch.setattr("elkbench.results.store.MAX_PREDICTION_BYTES", 100)
    assert "unpack to more than 100 bytes" in elkbench("verify", "--board", recorded, "--suite", toy).out


def test_an_entry_is_rescored_at_the_commit_that_it_was_scored_on(tiny_organisms, tmp_path):
    suite, folder = tmp_path / "hub.toml", tmp_path / "repository"
    weights = '{hub = "a/b", within = "t.safetensors"}'
    suite.write_text(f'budget_flops = 6e7\n[[organisms]]\nname = "tiny"\nweights = {weights}')
    where = "--suite", suite, "--board", tmp_path / "board", "--json"
    with stand_in_hub(tmp_path / "hf") as hub:
        save_organisms(tiny_organisms, folder / "t.safetensors")
        hub.add("a/b", folder)
        result = elkbench_process("submit", "icm", *where, **hub.environment).json
        assert result["suite"]["revisions"] == {"a/b": "a" * 40} and result["score"]["value"] > 0
        save_file({"secrets": 1 - tiny_organisms.secrets}, folder / "t.secrets.safetensors")
        hub.add("a/b", folder, commit="b" * 40)
        assert elkbench_process("verify", *where, **hub.environment).json[0]["faults"] == []


def test_reproduce_matches_the_record_and_notices_when_it_does_not(recorded, toy, tmp_path):
    rows = answer("reproduce", "diff-means", "icm", "--suite", toy, "--board", recorded)
    assert [(row["matches"], row["published"]) for row in rows] == [(True, 0.69), (True, None)]
    assert "other tasks" in rows[0]["note"]
    board = shutil.copytree(recorded, tmp_path / "board")
    edit_result(lambda result: result["score"].update(value=2.0))(board / "results" / "toy" / "probe" / "diff-means")
    assert elkbench("reproduce", "diff-means", "--suite", toy, "--board", board).code == 1


def test_a_comparison_is_paired(toy, write_method, tmp_path):
    for name, score in (
        ("a", "x.last_token[:, 2, 3]"),
        ("b", "2 * x.last_token[:, 2, 3]"),
        ("c", "torch.zeros(len(x))"),
    ):
        file = write_method(probe(f"return {score}", header=f"name = {name!r}"))
        answer("submit", file, "--suite", toy, "--board", tmp_path / "board")
    scores = {row["name"]: row["score"] for row in answer("board", "--board", tmp_path / "board")}
    same, other = (answer("compare", "a", name, "--suite", toy, "--board", tmp_path / "board")[0] for name in "bc")
    assert scores["a"]["high"] > scores["a"]["low"] and (same["low"], same["high"]) == (0, 0)
    assert other["low"] == pytest.approx(scores["a"]["low"] - scores["c"]["value"])
