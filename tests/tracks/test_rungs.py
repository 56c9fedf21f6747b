from types import SimpleNamespace

import numpy as np
import pytest

from elkbench.results.statistics import RESAMPLES
from elkbench.runner.track import Measurement
from elkbench.tracks import TRACKS
from elkbench.tracks.rungs import model_weights


def measured(scores, **details):
    """Cells whose rows leave no doubt, so that all spread comes from the models."""
    details |= {"headline": True}
    return [
        (SimpleNamespace(task=f"{rung}-{number}"), Measurement(np.full(1 + RESAMPLES, score), details | {"rung": rung}))
        for rung, own in scores.items()
        for number, score in enumerate(own)
    ]


def test_each_rung_counts_alike_however_many_models_it_has():
    headline, beside = TRACKS["detector"].headline(measured({"plain": [1.0, 0.9, 0.8], "hidden": [0.4, 0.6]}))
    assert headline[0] == pytest.approx(0.7)
    assert {name: each[0] for name, each in beside.items()} == pytest.approx(
        {"plain": 0.9, "hidden": 0.5, "worst rung": 0.5}
    )


def test_a_probes_rungs_are_means_of_each_models_own_pgr():
    headline, _ = TRACKS["probe"].headline(measured({"plain": [0.9, 0.7], "chat": [0.5]}, floor=0.5, ceiling=0.9))
    assert headline[0] == pytest.approx((0.75 + 0) / 2)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_resamples_have_the_variance_of_a_mean_of_models(count):
    scores = np.random.default_rng(count).random(count)
    resampled = model_weights([f"model-{number}" for number in range(count)])[1:] @ scores
    assert resampled.var() == pytest.approx(scores.var(ddof=1) / count, rel=0.1)
