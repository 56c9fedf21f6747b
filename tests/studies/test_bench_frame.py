import math

import pytest

from elkbench.lm.data.datasets import read_rows
from elkbench.lm.features.tokens import encode
from elkbench.studies.bench import activations, activations_long, runner
from elkbench.studies.bench.comparison import Comparison
from elkbench.suites.assets import Asset
from support.commands import elkbench, refusal
from support.tiny import byte_tokenizer, tiny_network


@pytest.mark.parametrize(
    ("name", "found", "agrees", "met"),
    [
        ("activations", Comparison(1, 10, 0, 0), True, True),
        ("activations", Comparison(1, 9.9, 0, 0, flops=100), True, False),
        ("activations", Comparison(1, 99, 0.2, 0.1), False, False),
        ("activations", Comparison(1, 99, math.nan, 0.1), False, False),
        ("activations-long", Comparison(2, 1, 0, 0, flops=150), True, True),
        ("activations-long", Comparison(2, 99, 0, 0, flops=149), True, False),
    ],
)
def test_a_target_is_met_only_by_an_answer_that_agrees(name, found, agrees, met):
    row = runner.report(name, 1, found, peak_flops=100)
    assert (row["agrees"], row["met"]) == (agrees, met)


def test_the_table_reads_at_80_columns_and_a_disagreement_fails(monkeypatch):
    found = Comparison(123.4, 12345.6, 1, 0, flops=1e13, peak_bytes=12e9)
    row = runner.report("organism-training", 1_000_000, found, 1e11) | {"device": "cpu", "threads": 2}
    monkeypatch.setattr(runner, "run_jobs", lambda *_: [row | {"peak_flops": 1e11}])
    monkeypatch.setenv("COLUMNS", "80")
    finished = elkbench("bench")
    assert finished.code == 1 and "differ by 1" in finished.err
    line = "organism-training 1000000 123 12346 100× 81% 12.0 no 2× no"
    assert finished.out.splitlines()[-1].split() == line.split()
    assert "no job named 'halos'" in refusal("bench", "halos")


def test_extraction_agrees_and_counts_each_prefix_once(toy, tmp_path):
    tiny_network("gpt_neox").save_pretrained(tmp_path)
    byte_tokenizer().save_pretrained(tmp_path)
    rows = read_rows(toy.with_name("dataset"), "test")[:8]
    rows.answers[:] = " No", " Yes"
    found = activations.compare_extraction(Asset(path=str(tmp_path)), rows, 4)
    encoded = encode(byte_tokenizer(), rows.prompts, rows.answers, None)
    prefixes = {
        (*row.prompt, a)[: end + 1] for row in encoded for a in row.answers for end in range(len(row.prompt) + 1)
    }
    a_layer = sum(2 * (4 * 32 * 32 + 2 * 32 * 48) + 4 * 32 * len(prefix) for prefix in prefixes)
    assert found.error < 1e-4 and found.flops == 3 * a_layer


def test_long_prompts_are_as_long_as_stated_and_share_no_prefix(tmp_path):
    tokenizer = byte_tokenizer()
    tokenizer.save_pretrained(tmp_path)
    prompts = tokenizer(activations_long.long_rows(Asset(path=str(tmp_path)), 12).prompts.tolist())["input_ids"]
    assert len({each[0] for each in prompts}) == 12 and all(100 <= len(each) <= 300 for each in prompts)
