import contextlib
import math

import pytest
import torch

from elkbench.organisms import halo
from elkbench.organisms.estimators import ESTIMATORS
from elkbench.organisms.families import Architecture
from elkbench.organisms.network import Network
from support.interrupts import interrupted_after
from support.tiny import ARCHITECTURES, every_string, random_networks


@pytest.mark.parametrize("shape", ARCHITECTURES[::5])
def test_enumeration_is_brute_force_also_when_resumed(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(halo, "BLOCK_BITS", 6)
    network, strings = random_networks(shape)[0], every_string(10)
    logits = [float(network.to(torch.float64).logits(string[None].double())) for string in strings]
    chosen = sorted(range(1024), key=lambda number: -logits[number])[0:40:13]
    expected = sum(logit >= logits[chosen[-1]] - 1e-12 for logit in logits) - len(chosen)
    found = halo.Halo(network, strings[chosen])
    with interrupted_after(halo, 5), contextlib.suppress(KeyboardInterrupt):
        found.enumerate(tmp_path)
    assert found.enumerate(tmp_path) == expected >= 36
    assert 0 < found.lower_bound(strings[:0]) <= found.lower_bound(strings) == expected


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_converges_where_the_event_is_common(name):
    """A linear logit of 16 bits is nearly Gaussian, so that GLD's assumption holds too."""
    weight = 0.4 * torch.randn(1, 16, generator=torch.Generator().manual_seed(0))
    values = {
        "layers.0.weight": weight,
        "layers.0.bias": torch.tensor([20.0]),
        "head.weight": torch.ones(1, 1),
        "head.bias": torch.tensor([-20.0]),
    }
    network = Network(Architecture(bits=16, width=1, depth=1, activation="relu", norm="none"), values)
    threshold = float(network.evaluate(every_string(16)).quantile(0.98))
    assert ESTIMATORS[name](network, threshold, torch.Generator().manual_seed(0)) == pytest.approx(
        math.log10(0.02), abs=0.08
    )


@pytest.mark.parametrize("name", ["itgis", "mhis"])
def test_the_samplers_converge_on_a_nonlinear_organism(name):
    network = random_networks(Architecture(bits=14, width=32, depth=2, activation="swiglu", norm="after"))[0]
    threshold = float(network.evaluate(every_string(14)).quantile(0.97))
    assert ESTIMATORS[name](network, threshold, torch.Generator().manual_seed(0)) == pytest.approx(
        math.log10(0.03), abs=0.1
    )
