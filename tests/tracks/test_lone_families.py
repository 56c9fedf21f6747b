from types import SimpleNamespace

import numpy as np
import pytest

from elkbench.results.statistics import RESAMPLES
from elkbench.runner.track import Measurement
from elkbench.tracks import TRACKS


def headline(families):
    """Each organism has one value on every resample, as one that is alone in its family does."""
    measured = [
        (SimpleNamespace(task=name), Measurement(np.full(1 + RESAMPLES, float(value)), {"published": True}))
        for name, values in families.items()
        for value in values
    ]
    return TRACKS["extractor"].headline(measured)[0]


def test_families_of_one_organism_give_the_standard_error_of_their_mean():
    values = np.random.default_rng(0).integers(17, size=24)
    families = {f"family-{index}": [value] for index, value in enumerate(values)}
    samples = headline(families)
    assert samples[0] == pytest.approx(values.mean())
    assert samples[1:].std() == pytest.approx(values.std() / 24**0.5, rel=0.05)
    assert samples == pytest.approx(headline(dict(reversed(families.items()))))


def test_a_larger_family_keeps_its_weight_in_every_resample():
    assert np.unique(headline({"a": [0], "b": [6], "c": [9, 9]})).tolist() == [3, 5, 7]
