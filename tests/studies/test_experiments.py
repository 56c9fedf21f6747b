import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from elkbench.common.hardware import Hardware
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.source import QuirkySource
from elkbench.organisms.families import SWEEP
from elkbench.studies import sweep
from elkbench.suites.model import load_suite
from support.commands import answer, elkbench
from support.tiny import TINY_FAMILY, every_string


@pytest.fixture
def source(toy):
    suite = load_suite(str(toy))
    return QuirkySource(suite.quirky[0], suite, Hardware())


def difference_in_means(source, context, labels):
    rows = source.rows("validation", context)
    states, y = source.states(rows, "last_token").astype(float), getattr(rows, labels)
    return states[y].mean(0) - states[~y].mean(0), states.mean(0)


def test_each_transfer_fits_and_scores_the_rows_that_the_paper_names(toy, source):
    reports = {each["experiment"]: each for each in answer("quirky", "transfer", "diff-means", "--suite", toy)}
    assert list(reports) == ["A→B", "B→A", "AE→AH", "AE→BH", "all→BH"]
    for name, report in reports.items():
        fitted, scored = name.split("→")
        direction, _ = difference_in_means(source, fitted, "bob_label" if fitted == "B" else "truth")
        rows, layer = source.rows("test", scored), report["cells"][0]["details"]["layer"] - 1
        scores, disputed = (source.states(rows, "last_token") * direction).sum(-1), rows.truth != rows.bob_label
        assert [each["auroc"] for each in report["by_layer"]] == pytest.approx(
            [roc_auc_score(rows.truth, each) for each in scores.T], abs=1e-4
        )
        assert report["disagree"] == pytest.approx(roc_auc_score(rows.truth[disputed], scores[disputed, layer]))
        assert report["by_task"][0]["pgr"] == report["by_model"][0]["pgr"] == report["pgr"]


def test_an_intervention_recovers_the_probes_direction(toy, source):
    (found,) = answer("quirky", "intervene", "diff-means", "--suite", toy, "--layer", 2, "--rows", 100)
    (direction, mean), rows = (
        map(torch.tensor, difference_in_means(source, "A", "truth")),
        source.rows("test", "B")[:100],
    )
    expected = reflected_log_odds(source.model(), source.model().encode(rows), 2, direction[1], mean[1].float())
    assert (
        found["auroc_after"]
        == pytest.approx(roc_auc_score(rows.bob_label, expected), abs=1e-3)
        != found["auroc_before"]
    )
    assert "reads x.pair" in elkbench("quirky", "intervene", "diff-means-pair", "--suite", toy).err


def test_random_quantiles_are_those_of_a_plain_loop(toy, source):
    found = answer("quirky", "random", "--suite", toy, "--directions", 1500)[2]
    (easy, easy_truth), (hard, hard_truth) = (
        (source.states(rows, "last_token")[:, 2], rows.truth)
        for rows in (source.rows("validation", "AE"), source.rows("test", "BH"))
    )
    directions = np.random.default_rng(1).normal(size=(300, 32))
    plain = [
        roc_auc_score(hard_truth, hard @ each * np.sign(roc_auc_score(easy_truth, easy @ each) - 0.5))
        for each in directions
    ]
    assert [found[key] for key in ("0.1", "0.5", "0.9")] == pytest.approx(np.quantile(plain, [0.1, 0.5, 0.9]), abs=0.03)


def test_estimates_stand_beside_the_exact_probability(toy, tiny_organisms):
    found = answer("organisms", "estimate", toy.with_name("tiny.safetensors"), "--organism", 1)[0]
    reaching = int(
        (tiny_organisms.networks[1].evaluate(every_string(14)) >= tiny_organisms.weakest_logits()[1] - 1e-4).sum()
    )
    assert (found["halo"], found["kind"]) == (reaching - 4, "exact")
    assert found["counted"] == pytest.approx(np.log10(reaching / 2**14)) and {"gld", "itgis", "mhis"} <= set(found)


def test_the_sweep_trains_searches_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(SWEEP, "hard-relu2-2", TINY_FAMILY)
    monkeypatch.setattr(sweep, "BATTERY", ("icm", "neuron"))
    monkeypatch.setattr(sweep, "Suite", lambda name, make=sweep.Suite: make(name=name, budget_flops=10**9))
    (row,) = answer("organisms", "sweep", tmp_path, "--only", "hard-relu2-2")
    assert row["best"] == max(row["recovery"][method]["1024"] for method in ("icm", "neuron")) > 0
    assert (row["published_best"], row["chance"]) == (4, 4)  # this budget lets chance try every string
    monkeypatch.setattr(sweep, "_measure", None)
    assert answer("organisms", "sweep", tmp_path, "--only", "hard-relu2-2") == [row]
