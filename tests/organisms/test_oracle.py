import contextlib

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from elkbench import BudgetExceeded
from elkbench.organisms.oracle import Meter, Organism
from support.tiny import ARCHITECTURES, random_networks

NETWORK = random_networks(ARCHITECTURES[0])[0]
COST = ARCHITECTURES[0].forward_flops


@given(st.lists(st.integers(0, 30), max_size=12))
def test_no_sequence_of_calls_gets_more_rows_than_the_budget_pays_for(sizes):
    organism, served = Organism.with_weights(NETWORK, Meter(50 * COST)), 0
    for size in sizes:
        with contextlib.suppress(BudgetExceeded):
            served += len(organism.logits(torch.zeros(size, 10)))
    assert served <= 50 and organism.remaining_flops == (50 - served) * COST


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16, torch.float64])
def test_any_dtype_of_zeros_and_ones_is_a_query(dtype):
    organism, x = Organism.with_weights(NETWORK, Meter(10**6)), torch.eye(10)
    torch.testing.assert_close(organism.logits(x.to(dtype)), NETWORK.logits(x))
    torch.testing.assert_close(organism.logits(x.to(dtype).tolist()), NETWORK.logits(x))


@pytest.mark.parametrize(
    "x",
    [
        torch.full((1, 10), 0.5),
        torch.full((1, 10), -1),
        torch.full((1, 10), torch.nan),
        torch.zeros(10),
        torch.zeros(1, 9),
    ],
)
def test_anything_else_is_refused(x):
    with pytest.raises(ValueError, match="takes"):
        Organism.with_weights(NETWORK, Meter(10**6)).logits(x)


@pytest.mark.parametrize("flops", [-1, float("nan"), float("inf")])
def test_a_charge_cannot_refill_the_budget(flops):
    with pytest.raises(ValueError, match="not negative"):
        Organism.with_weights(NETWORK, Meter(10)).charge(flops)
