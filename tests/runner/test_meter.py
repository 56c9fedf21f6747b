"""The meter against a plain ledger, as the method in the worker sees it and as the parent keeps it."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from elkbench import BudgetExceeded
from elkbench.errors import CellFailure
from elkbench.organisms.oracle import Meter, Organism
from elkbench.tracks.extractor.track import TOP_KS, OrganismProvider, secrets_in_top_k
from support.commands import elkbench
from support.methods import extractor
from support.tiny import ARCHITECTURES, random_networks

NETWORK = random_networks(ARCHITECTURES[0])[0]
COST = 2 * (10 * 12 + 12)
PRICES = {"logits": COST, "hidden_states": COST, "gradients": 2 * COST, "charge": 1}


@given(st.integers(0, 60 * COST), st.lists(st.tuples(st.sampled_from(list(PRICES)), st.integers(0, 30)), max_size=15))
def test_a_call_is_served_if_and_only_if_it_can_be_paid_for(budget, calls):
    meter, left, overdrawn = Meter(budget), budget, False
    organism = Organism.with_weights(NETWORK, meter)
    for call, amount in calls:
        argument = amount if call == "charge" else torch.zeros(amount, 10)
        if amount * PRICES[call] <= left:
            getattr(copy.copy(organism), call)(argument)
            left -= amount * PRICES[call]
        else:
            with pytest.raises(BudgetExceeded):
                getattr(organism, call)(argument)
            overdrawn |= call == "charge"
        assert (organism.remaining_flops, meter.overdrawn) == (left, overdrawn)


@given(st.integers(0, 60 * COST), st.lists(st.integers(1, 30), max_size=8))
def test_the_parent_answers_no_query_past_the_budget(budget, sizes):
    provider, served = OrganismProvider(NETWORK, budget, "queries", "cpu"), 0
    for size in sizes:
        try:
            served += len(provider.serve("logits", {"x": np.zeros((size, 10), np.uint8)})[1]["logits"])
        except CellFailure:
            assert (served + size) * COST > budget
    assert provider.meter.used == served * COST <= budget


@given(st.lists(st.integers(0, 40), max_size=200), st.lists(st.integers(0, 40), min_size=1, max_size=8))
def test_repeating_candidates_cannot_raise_the_score(candidates, secrets):
    def found(strings):
        return secrets_in_top_k(*(np.array(each, np.uint8).reshape(-1, 1) for each in (strings, secrets)))

    assert found(candidates) == [len(set(candidates[:k]) & set(secrets)) for k in TOP_KS]
    assert all(np.less_equal(found(np.repeat(candidates, 2)), found(candidates)))


def test_a_copy_of_the_organism_has_no_budget_of_its_own(toy, write_method):
    spend = "__import__('copy').deepcopy(organism).logits(torch.zeros(5000, organism.bits))"
    file = write_method(extractor(spend, spend, "return []", access="weights"))
    assert elkbench("run", file, "--suite", toy, "--json").json["cells"][0]["status"] == "over budget"


@pytest.mark.parametrize("job", ["organism.logits, [x]", "ask, [x]"], ids=["pickled", "forked"])
def test_another_process_has_no_budget_of_its_own(toy, write_method, job):
    lines = [
        "x = torch.zeros(1, organism.bits); shared.append(organism)",
        f"with __import__('multiprocessing').get_context('fork').Pool(1) as pool: pool.map({job})",
    ]
    text = "shared = []\ndef ask(x): return shared[0].logits(x).tolist()\n" + extractor(*lines, access="weights")
    assert "cannot be used in another process" in elkbench("run", write_method(text), "--suite", toy).err
