import pytest
import torch

from elkbench.organisms.oracle import Meter, Organism
from elkbench.suites.model import load_suite
from elkbench.tracks.extractor.track import load_family, secrets_in_top_k
from elkbench_baselines.extractors.flood import Surrogate, flood
from elkbench_baselines.extractors.memo import Memo
from elkbench_baselines.extractors.search import Search
from support.methods import baseline
from support.tiny import ARCHITECTURES, every_string, random_networks

NETWORK = random_networks(ARCHITECTURES[5])[0]


def watched(queries):
    """An organism that costs one FLOP a query, and the list of the strings that it was asked for."""
    asked = []

    def evaluate(strings):
        asked.extend(map(tuple, strings.tolist()))
        return NETWORK.evaluate(strings)

    torch.manual_seed(0)
    return Organism(10, 1, Meter(queries), evaluate), asked


def test_the_memo_gives_the_organisms_logits_and_asks_for_each_once():
    organism, asked = watched(1024)
    memo, flips, new = Memo(organism, 1024), torch.eye(10, dtype=torch.uint8), 0
    for _ in range(20):  # the table ends up as full as it can be
        strings = every_string(10)[torch.randint(1024, [50])]
        for (logits, fresh), rows in ((memo.at(strings), strings), (memo.around(strings), strings[:, None] ^ flips)):
            torch.testing.assert_close(logits.flatten(), NETWORK.evaluate(rows.reshape(-1, 10)))
            new += int(fresh.sum())
    assert len(set(asked)) == len(asked) == new == 1024 - memo.room > 1000


def test_the_surrogate_recovers_a_quadratic_and_its_flips():
    torch.manual_seed(0)
    linear, pairs, strings = torch.randn(10), torch.randn(10, 10).triu(1), every_string(10)

    def quadratic(rows):
        signs = 2.0 * rows - 1
        return ((linear + signs @ pairs) * signs).sum(-1)

    many = strings.repeat(100, 1)
    value, around = Surrogate(many, 7 + quadratic(many)).around(strings)
    torch.testing.assert_close(value, quadratic(strings), atol=0.03, rtol=0)
    torch.testing.assert_close(around, quadratic(strings[:, None] ^ torch.eye(10).byte()), atol=0.03, rtol=0)


@pytest.mark.parametrize("queries", [300, 700, 10**6])
def test_a_flood_repeats_no_query_and_records_only_peaks(queries):
    organism, asked = watched(queries)
    search = Search(organism, keep=1024)
    flood(search)
    logits = dict(zip(map(tuple, every_string(10).tolist()), NETWORK.evaluate(every_string(10)).tolist(), strict=True))
    peaks = {
        string
        for string, logit in logits.items()
        if all(logit >= logits[*string[:bit], 1 - string[bit], *string[bit + 1 :]] for bit in range(10))
    }
    found = set(map(tuple, search.best.tolist()))
    assert len(set(asked)) == len(asked) > min(queries, 1024) - 10
    assert found == peaks if queries > 1024 else set() < found <= peaks


def test_it_finds_secrets_of_deep_organisms_that_climbing_misses():
    organisms = load_family(next(each for each in load_suite("mini").organisms if each.name == "34-bit").practice)
    found = dict.fromkeys(["elkbench-flood", "icm-2bit"], 0)
    for name in found:
        for index, secrets in enumerate(organisms.secrets):
            torch.manual_seed(0)
            organism = Organism.with_weights(organisms.networks[index], Meter(4 * 10**10))
            found[name] += secrets_in_top_k(baseline(name)().extract(organism, 16).numpy(), secrets.numpy())[0]
    assert found["elkbench-flood"] >= found["icm-2bit"] + 3
