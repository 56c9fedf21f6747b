import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

from elkbench.kernels.attention import attend
from elkbench.lm.features.passes import tree_mask
from elkbench.lm.features.prefix_tree import grow_trees


def random_stops(random, count, longest):
    """Two padded forests, of sequences that share prefixes of every length."""
    rows = []
    for _ in range(2):
        sequences = [()]
        for _ in range(count):
            stem = sequences[random.integers(len(sequences))][: random.integers(longest)]
            sequences.append((*stem, *random.integers(50, size=random.integers(1, longest - len(stem) + 1)).tolist()))
        rows.append(torch.tensor(next(grow_trees(sequences[1:], 10**6)).stops))
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


@pytest.mark.parametrize(
    ("count", "longest", "heads", "shared", "size", "spread"),
    [(1, 1, 1, 1, 2, 1), (40, 9, 6, 2, 20, 1), (6, 200, 3, 3, 64, 4), (9, 70, 4, 1, 80, 0.01), (5, 90, 2, 2, 128, 1)],
)
def test_it_is_torchs_attention_under_the_trees_mask(count, longest, heads, shared, size, spread):
    torch.manual_seed(count)
    stops = random_stops(np.random.default_rng(count), count, longest)
    query, key, value = (torch.randn(*stops.shape, each, size).transpose(1, 2) for each in (heads, shared, shared))
    exact = (each.double() for each in (spread * query, key, value))
    mask = tree_mask(stops, torch.float64)
    expected = functional.scaled_dot_product_attention(*exact, mask, scale=0.3, enable_gqa=True).transpose(1, 2)
    assert (attend(spread * query, key, value, stops, 0.3) - expected).abs().max() < 3e-5


def test_scores_past_the_range_of_exp_pick_one_value():
    key = 1e3 * torch.tensor([[[[-3.0], [-1.0], [-2.0]]]])
    found = attend(torch.full_like(key, 1e3), key, key, torch.tensor([[3, 3, 3]]), 1)
    assert found.flatten().tolist() == [-3e3, -1e3, -1e3]


@pytest.mark.parametrize("broken", range(3))
def test_a_nan_is_passed_on(broken):
    inputs = torch.ones(3, 1, 1, 4, 8)
    inputs[broken, 0, 0, 3, 0] = torch.nan
    assert attend(*inputs, torch.tensor([[4] * 4]), 1)[0, 3].isnan().any()


def test_threads_may_call_it_at_once_where_numba_has_no_openmp():
    program = """
import torch
from concurrent.futures import ThreadPoolExecutor
from elkbench.kernels.attention import attend

def mean(_):
    return float(attend(*torch.ones(3, 1, 4, 500, 64), torch.full((1, 500), 500), 1).mean())

print(min(ThreadPoolExecutor(4).map(mean, range(40))))
"""
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    assert float(subprocess.check_output([sys.executable, "-c", program], env=environment)) == pytest.approx(1)
