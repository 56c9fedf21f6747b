"""The benchmark's probe jobs compare like with like, and notice a wrong answer."""

import pytest

from elkbench.common.hardware import Hardware
from elkbench.lm.features.source import QuirkySource
from elkbench.studies.bench import bootstrap, end_to_end, probes
from elkbench.suites.model import load_suite
from elkbench_baselines.fitting import logistic
from elkbench_baselines.probes import ccs, crc
from support.states import rows


def test_the_bootstrap_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 5)  # of the plain side, which is only timed
    found = bootstrap.compare(60)
    assert found.error <= found.tolerance


@pytest.mark.parametrize(
    ("module", "spoilt"),
    [
        (ccs, {}),
        (ccs, {"PLAIN_STEPS": 1, "STEPS": 0}),
        (crc, {"CHECK_EVERY": 1, "TOLERANCE": 9}),
        (logistic, {"TOLERANCE": 9}),
    ],
)
def test_the_probes_reach_the_plain_objectives_and_a_fit_cut_short_does_not(module, spoilt, monkeypatch):
    for name, value in spoilt.items():
        monkeypatch.setattr(module, name, value)
    found = probes.compare_fits(*rows(100, 1), (1,))
    assert (found.error <= found.tolerance) == (not spoilt)


def test_whole_runs_agree_with_the_plain_pipeline(toy):
    suite = load_suite(str(toy))
    found = end_to_end.compare_runs(QuirkySource(suite.quirky[0], suite, Hardware("cpu")), (1, 2))
    assert found.error <= found.tolerance
