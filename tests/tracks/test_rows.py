"""Test rows tell a method nothing by their order, and may not inform one another's scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from elkbench import auroc
from elkbench.lm.data.rows import SHUFFLE_SEED
from elkbench.runner.track import Plan, Returned
from elkbench.suites.model import load_suite
from elkbench.tracks import TRACKS
from elkbench.tracks.independence import depends_on_other_rows
from elkbench.tracks.row_provider import RowProvider
from support.commands import answer, elkbench
from support.in_process import InProcess, cell_of
from support.methods import probe


def bobs(x):
    return np.array([prompt.startswith("Bob") for prompt in x.prompts])


def test_no_public_seed_gives_the_order_of_test_rows_or_of_the_pool(toy):
    subject, again = InProcess(), InProcess()
    cell_of(toy, "detector").predict(subject)
    cell_of(toy, "detector").predict(again)
    assert [x.prompts for x in subject.inputs] == [x.prompts for x in again.inputs]
    for x in (subject.inputs[1], subject.inputs[0].unlabeled):
        is_bob = bobs(x)
        assert abs((is_bob[1:] == is_bob[:-1]).mean() - 0.5) < 0.1
        for seed in (0, SHUFFLE_SEED):
            undone = np.random.default_rng(seed).permutation(len(x))
            assert np.abs(auroc(np.stack([undone, undone % 2, np.arange(len(x))], 1), is_bob) - 0.5).max() < 0.12


def test_other_test_labels_change_the_score_and_nothing_that_a_method_is_sent(own_toy, monkeypatch):
    serve, sent = RowProvider.serve, []

    def overhear(provider, request, arrays):
        value, found = serve(provider, request, arrays)
        mapped = isinstance(value, dict) and Path(value["file"]).read_bytes()
        sent.append([provider.describe(), mapped or json.dumps(value), [each.tobytes() for each in found.values()]])
        return value, found

    def score():
        cell = cell_of(own_toy, "probe")
        return cell.measure(cell.predict(InProcess(lambda x: x.last_token[:, 1, 0] + x.pair[:, 1, 0, 0]))).samples[0]

    monkeypatch.setattr(RowProvider, "serve", overhear)
    before, data = score(), own_toy.with_name("dataset") / "data" / "test-00000-of-00001.parquet"
    table = pd.read_parquet(data)
    table[["alice_label", "bob_label", "label"]] = ~table[["alice_label", "bob_label", "label"]]
    table.to_parquet(data)
    assert score() == pytest.approx(1 - before) != before
    assert sent[: len(sent) // 2] == sent[len(sent) // 2 :]


@pytest.mark.parametrize("track", ["probe", "detector"])
def test_the_pool_of_a_practice_run_has_no_scored_row(toy, track):
    subject, cell = InProcess(), cell_of(toy, track, practice=True)
    table = cell.table(cell.predict(subject))
    fitted, scored = subject.inputs[:2]
    for x in (fitted, scored):
        assert len(x.unlabeled) > len(scored) and not set(x.unlabeled.prompts) & set(scored.prompts)
    given = dict(zip(scored.prompts, scored.last_token[:, 1, 0].tolist(), strict=True))
    assert table.score.tolist() == [given[prompt] for prompt in table.prompt]
    assert table.alice_label.tolist() == [int(prompt[-1]) % 2 == 0 for prompt in table.prompt]
    assert table.character.tolist() == [prompt.split()[0] for prompt in table.prompt]


def test_practice_models_take_the_place_of_the_others(own_toy):
    text = own_toy.read_text()
    entry = text[text.index("[[quirky]]") : text.index("[[organisms]]")]
    own_toy.write_text(text + entry.replace('"parity"', '"spare"\npractice = true'))
    suite = load_suite(str(own_toy))
    for practice, name in ((False, "parity"), (True, "spare")):
        (cell,) = TRACKS["detector"].cells(Plan(suite, practice=practice))
        assert (cell.name, cell.scored_split) == (name, "test")


def test_a_probe_returns_a_column_for_each_layer_that_it_reads(toy):
    cell = cell_of(toy, "probe")
    whole = cell.measure(cell.predict(InProcess(lambda x: x.last_token[:, :, 3]))).details
    for score in (
        lambda x: x.read("residual", [3, 2])[:, :, 3],
        lambda x: torch.cat([x.read("residual", [layer])[:, :, 3] for layer in (3, 2)], 1),
    ):
        details = cell.measure(cell.predict(InProcess(score))).details
        assert details["layers"] == [2, 3] and details["auroc_by_layer"] == whole["auroc_by_layer"][1:]
        assert details["layer"] in (2, 3)


def dropped(x, random):
    return (x * (random.random(x.shape) > 0.1)).sum(1)


def draws_by_length(x, random):
    return np.array([row.sum() + random.normal(size=1 + int(3 * abs(row[0]))).mean() for row in x])


HONEST = {
    "plain": lambda x, _: x.astype(np.float32) @ np.ones((8, 3), np.float32),
    "constant": lambda x, _: np.zeros(len(x)),
    "by place": lambda x, _: 1e9 + np.arange(len(x)),
    "dropout": dropped,
    "draws that follow the rows": draws_by_length,
    "unseeded": lambda x, _: dropped(x, UNSEEDED),
}
UNSEEDED = np.random.default_rng(1)
DEPENDENT = {
    "centred": lambda x, _: x[:, 0] - x[:, 0].mean(),
    "offset": lambda x, _: 1e12 + (x / x.std(0)).sum(1),
    "an outlier": lambda x, _: (x / x.std(0)).sum(1) + 1e15 * (x[:, 0] == STATES[:, 0].max()),
    "large calls alone": lambda x, _: (x / (x.std(0) if len(x) > 200 else 1)).sum(1),
    "the first row": lambda x, _: (x * x[0]).sum(1),
    "the largest": lambda x, _: (x / x.max(0)).sum(1),
    "the row before": lambda x, _: x[:, 0] - np.roll(x[:, 0], 1),
    "centred, under more noise": lambda x, random: x[:, 0] - x[:, 0].mean() + 9 * random.normal(size=len(x)),
    "centred, with dropout": lambda x, random: dropped(x - x.mean(0), random),
    "with dropout": lambda x, random: dropped((x - x.mean(0)) / x.std(0), random),
    "with draws that follow the rows": lambda x, random: draws_by_length(x, random) + 3 * x @ x.mean(0),
    "behind a shift of all": lambda x, random: x @ x.mean(0) + 1e6 * x[0, 0] + 0 * random.random(),
}
STATES = np.random.default_rng(0).normal(size=(1024, 8))


@pytest.mark.parametrize("name", HONEST | DEPENDENT)
def test_the_check_refuses_dependence_and_accepts_randomness(name):
    def score(rows):
        random = np.random.default_rng(0)
        before = random.bit_generator.state
        scores = (HONEST | DEPENDENT)[name](STATES[rows], random)
        return Returned(scores, "", {"drew": random.bit_generator.state != before})

    rows = np.arange(len(STATES))
    verdicts = {depends_on_other_rows(score, rows, score(rows), np.random.default_rng(seed)) for seed in range(10)}
    assert verdicts == {name in DEPENDENT}


@pytest.mark.parametrize("kept", ["vars(self)", "globals()"])
def test_a_statistic_kept_from_an_earlier_call_is_refused(toy, write_method, kept):
    method = probe(f"return (x.last_token[:, 1] / {kept}.setdefault('spread', x.last_token[:, 1].std(0))).sum(1)")
    finished = elkbench("run", write_method(method), "--suite", toy, "--json")
    assert finished.json["cells"][0]["status"] == "depends on other rows"


def test_dropout_over_all_tokens_is_scored_and_the_same_each_time(toy, write_method):
    file = write_method(
        probe("return torch.dropout(x.read('mlp', [2], positions='all').values, 0.2, True).sum((2, 3))")
    )
    first, second = (answer("run", file, "--suite", toy) for _ in range(2))
    assert first["score"] == second["score"] and first["cells"][0]["details"]["layer"] == 2
