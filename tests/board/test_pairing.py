import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from elkbench.board.pairing import leads
from elkbench.results.statistics import resampling_weights, weighted_auroc
from support.boards import RECORDED, add_entry, noise
from support.commands import answer, elkbench, refusal


@pytest.mark.parametrize("decimals", [1, 8], ids=["with equal values", "continuous"])
def test_counting_gives_the_same_ties_as_the_quantile_of_each_difference(decimals):
    # Neighbours are about 1.96 standard errors apart, where the count alone cannot decide.
    scores = [(0.1386 * -(place // 12) + noise(place))[1:].round(decimals).astype(np.float32) for place in range(48)]
    expected = [
        [i < j and np.quantile(a.astype(float) - b, 0.025) > 0 for j, b in enumerate(scores)]
        for i, a in enumerate(scores)
    ]
    assert leads(scores).tolist() == expected


def ranks(board):
    return {
        row["name"]: (row["best_rank"], row["worst_rank"], row["tied"]) for row in answer("board", "--board", board)
    }


def test_ties_are_paired_and_not_a_matter_of_overlap(tmp_path):
    add_entry(tmp_path, "ahead", 0.81 + noise(0))
    add_entry(tmp_path, "always-behind", 0.8 + noise(0))  # the intervals nearly coincide
    add_entry(tmp_path, "c", 0.3 + noise(1))
    add_entry(tmp_path, "d", 0.29 + noise(2))
    assert ranks(tmp_path) == {
        "ahead": (1, 1, False),
        "always-behind": (2, 2, False),
        "c": (3, 4, True),
        "d": (3, 4, True),
    }
    assert "3–4 c" in elkbench("board", "--board", tmp_path).out


def test_compare_agrees_with_a_plain_paired_bootstrap(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2 == 0
    scores = labels + random.normal(size=60)
    scores = {"a": scores, "b": scores + random.normal(size=60) / 2}
    weights = resampling_weights(np.arange(60), labels, 0)
    for name, own in scores.items():
        add_entry(tmp_path, name, weighted_auroc(own, labels, weights))
    wins = {name: own[labels][:, None] > own[~labels] for name, own in scores.items()}
    gaps = [each[labels] @ (1.0 * wins["a"] - wins["b"]) @ each[~labels] / 900 for each in weights[1:]]
    overall = answer("compare", "a", "b", "--board", tmp_path)[0]
    assert overall["value"] == pytest.approx(roc_auc_score(labels, scores["a"]) - roc_auc_score(labels, scores["b"]))
    assert [overall["low"], overall["high"]] == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=1e-6)


def test_the_recorded_ranks_agree_with_compare():
    rows = answer("board", "--board", RECORDED, "--suite", "mini", "--track", "extractor", "--access", "queries")[:12]
    first = rows[0]["name"]
    tied = [answer("compare", first, row["name"], "--board", RECORDED, "--suite", "mini")[0]["tied"] for row in rows]
    assert min(rows[0]["worst_rank"], len(rows)) >= sum(tied) >= 1 and not tied[-1]


def test_compare_names_what_is_wrong(tmp_path):
    add_entry(tmp_path, "same", noise(0))
    add_entry(tmp_path, "same", noise(0), track="detector")
    (add_entry(tmp_path, "broken", noise(0)) / "resamples.npz").write_text("")
    assert "s/detector/same, s/probe/same" in refusal("compare", "same", "same", "--board", tmp_path)
    assert "not of the same" in refusal("compare", "probe/same", "s/detector/same", "--board", tmp_path)
    assert "broken cannot be compared" in refusal("compare", "probe/same", "broken", "--board", tmp_path)
    assert "Try: " in refusal("compare", "sane", "same", "--board", tmp_path)
    assert "no entry named" in refusal("compare", "a/b/c/d", "same", "--board", tmp_path)
