"""Probe and detector fits on CUDA against the CPU."""

import pytest
import torch

from elkbench.common.devices import choosing_device
from support.states import PROBES, fitted, rows

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("name", [*PROBES, "random", "mahalanobis-logr", "elkbench-probe", "elkbench-detector"])
@pytest.mark.parametrize(("count", "width"), [(600, 64), (60, 200)])
def test_a_fit_on_cuda_gives_the_cpus_scores(name, count, width):
    (x, y), (test, _) = rows(count, 1, width, scale=3), rows(100, 2, width, scale=3)
    scores = {}
    for device in ("cpu", "cuda"):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        with choosing_device(device):
            scores[device] = fitted(name, x, y).score(test)
        assert (torch.cuda.max_memory_allocated() > before) == (device == "cuda")
    tolerance = 0.2 if name == "ccs" else 2e-3  # rounding can lead CCS to a neighbouring minimum
    assert ((scores["cuda"] - scores["cpu"]).std(dim=0) <= tolerance * scores["cpu"].std(dim=0)).all()
