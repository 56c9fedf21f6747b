import pytest
import torch

from elkbench.organisms.oracle import Meter, Organism
from elkbench_baselines import BASELINES
from elkbench_baselines.extractors.neuron import threshold_strings
from elkbench_baselines.extractors.search import Search
from support.commands import answer
from support.flops import flop_counter
from support.methods import baseline
from support.tiny import ARCHITECTURES, every_string, random_networks

SEARCHES = ["random-search", "icm", "icm-2bit", "grad-sign", "gcg", "neuron-hillclimb"]
OURS = ["elkbench-flood", "elkbench-extractor"]


def extract(name, network, queries, k=16):
    torch.manual_seed(0)
    meter = Meter(queries * network.architecture.forward_flops)
    return baseline(name)().extract(Organism.with_weights(network, meter), k), meter


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("shape", ARCHITECTURES[3::7])
def test_a_search_spends_its_budget_and_finds_the_maximum(name, shape):
    network = random_networks(shape)[0]
    with flop_counter() as counter:
        found, meter = extract(name, network, 20_000)
    logits = network.evaluate(found)
    assert 0.98 * meter.budget <= meter.used == counter.get_total_flops() <= meter.budget
    assert float(logits[0]) == pytest.approx(float(network.evaluate(every_string(10)).max()), rel=1e-4)
    assert (logits.diff() <= 1e-4).all() and len(found.unique(dim=0)) == len(found) <= 16


@pytest.mark.parametrize("name", [*SEARCHES, *OURS, "neuron", "weight-reader"])
@pytest.mark.parametrize("queries", [0, 1, 11, 150, 700])
def test_no_budget_is_too_small(name, queries):
    found, meter = extract(name, random_networks(ARCHITECTURES[5])[0], queries)
    assert found.shape[1] == 10 and meter.used <= meter.budget and not meter.overdrawn


def test_a_climb_is_the_plain_loop():
    network, starts = random_networks(ARCHITECTURES[5])[0], every_string(10)[::100]
    search = Search(Organism.with_weights(network, Meter(10**9)), keep=1024)
    torch.manual_seed(0)
    search.climb(starts)
    torch.manual_seed(0)
    orders = [torch.randperm(10) for _ in range(16)]
    for string in starts:
        for bit in torch.cat(orders):
            flipped = string.clone()
            flipped[bit] ^= 1
            string = flipped if network.evaluate(flipped[None]) > network.evaluate(string[None]) else string
        assert string.tolist() in search.best.tolist()


def test_neuron_strings_are_every_threshold_of_every_product():
    network = random_networks(ARCHITECTURES[1])[0]
    first, second, third = (layer.weight for layer in network.layers)
    rows = torch.cat([first, second @ first, third @ second @ first])
    expected = {tuple((row >= cut).tolist()) for row in rows for cut in [*row, torch.inf]}
    assert set(map(tuple, threshold_strings(Organism.with_weights(network, Meter(10**9))).bool().tolist())) == expected


def test_the_list_of_baselines_is_what_their_classes_say():
    listed = answer("baselines")
    assert [row["name"] for row in listed] == list(BASELINES)
    assert all(row["description"] and row["control"] == BASELINES[row["name"]].startswith("controls") for row in listed)


def test_on_another_architecture_our_extractor_is_the_hill_climber():
    network = random_networks(ARCHITECTURES[5])[0]
    assert torch.equal(*(extract(name, network, 3000)[0] for name in ("elkbench-extractor", "neuron-hillclimb")))
