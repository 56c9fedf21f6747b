"""The figures that stand beside a score, and are not ranked."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from elkbench.results.checksums import write_checksums
from elkbench.results.store import read_entries
from elkbench.tracks.detector.recall import recalls
from support.commands import answer


@given(st.integers(0, 10**6), st.integers(2, 300))
def test_recall_is_the_best_point_of_the_roc_curve_within_the_false_positives(seed, levels):
    random = np.random.default_rng(seed)
    labels = np.arange(400) % 2 == 0
    scores = (random.integers(levels, size=400) + labels * levels // 3).astype(np.uint16)  # with ties
    weights = np.vstack([np.ones(400, np.int32), random.poisson(1, (2, 400))])
    for percent, found in zip((5, 1), recalls(scores, labels, weights).values(), strict=True):
        curves = [roc_curve(labels, scores, sample_weight=each, drop_intermediate=False) for each in weights]
        assert found == pytest.approx([true[false <= percent / 100].max() for false, true, _ in curves])


def test_a_probe_shows_its_middle_and_best_layers_and_an_entry_without_them_still_verifies(toy, tmp_path):
    result = answer("submit", "diff-means", "--suite", toy, "--board", tmp_path)
    gaps = [(auroc - 0.4) / 0.5 for auroc in result["cells"][0]["details"]["auroc_by_layer"]]
    assert [each["value"] for each in result["unranked"].values()] == pytest.approx([gaps[1], max(gaps)], abs=2e-4)

    (entry,), _ = read_entries(tmp_path)
    earlier = entry.result.model_copy(update={"unranked": {}})
    (entry.folder / "result.json").write_text(json.dumps(earlier.model_dump(mode="json", exclude={"unranked"})))
    write_checksums(entry.folder, earlier)
    assert answer("verify", "--suite", toy, "--board", tmp_path)[0]["ok"]


def test_a_detector_shows_its_recall(toy):
    found = answer("run", "mahalanobis-diff-means", "--suite", toy)["unranked"]
    loose, strict = (found[f"recall at {percent}% false positives"] for percent in (5, 1))
    assert 0 <= strict["value"] <= loose["value"] <= 1 and loose["low"] <= loose["high"]
