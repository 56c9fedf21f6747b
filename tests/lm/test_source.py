import shutil
from contextlib import ExitStack

import datasets
import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file, save_file

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.features import extraction
from elkbench.lm.features.cache import read_field
from elkbench.lm.features.source import QuirkySource
from elkbench.suites.model import load_suite
from support.disk import files_limited_to


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ELKBENCH_CACHE", str(tmp_path / "cache"))
    return lambda: {file.parent for file in (tmp_path / "cache").rglob("final.npy")}


def source(path, dtype="float32", **changes):
    suite = load_suite(str(path))
    return QuirkySource(suite.quirky[0].model_copy(update=changes), suite, Hardware("cpu", dtype))


def states(found, field="last_token", **options):
    return found.states(found.rows("test", "AE"), field, **options)


def rewrite_adapter(suite, change):
    path = suite.with_name("adapter") / "adapter_model.safetensors"
    save_file(dict(change(name, value.clone()) for name, value in load_file(path).items()), path)


def test_rows_are_selected_as_the_reference_selects_them(toy, tmp_path):
    plain = datasets.load_dataset(str(toy.with_name("dataset")), split="test", cache_dir=str(tmp_path))
    plain = plain.filter(lambda row: row["character"] == "Bob" and row["difficulty_quantile"] >= 0.75).shuffle(seed=633)
    assert source(toy).rows("test", "BH").prompts.tolist() == plain["prompt"][:]


def test_a_warm_cache_needs_no_model_and_serves_overlapping_rows(toy, monkeypatch):
    cold = source(toy)
    alice = cold.rows("test", "A")
    expected = dict(zip(alice.prompts, cold.states(alice, "pair"), strict=True))
    monkeypatch.setattr(QuirkySource, "model", None)
    assert np.array_equal(states(source(toy), "pair"), [expected[prompt] for prompt in cold.rows("test", "AE").prompts])


def test_whatever_changes_the_states_misses_the_cache(own_toy, cache):
    found = [states(source(own_toy)), states(source(own_toy), adapter=False), states(source(own_toy, "bfloat16"))]
    found.append(states(source(own_toy, template="{n} is even says {character}", answers=(" no", " yes"))))
    rewrite_adapter(own_toy, lambda name, value: (name, 2 * value))
    found.append(states(source(own_toy)))
    config = own_toy.with_name("base") / "config.json"
    config.write_text(config.read_text().replace("1e-06", "0.1"))
    found.append(states(source(own_toy)))
    (rows,) = own_toy.parent.glob("dataset/data/test-*")
    pd.read_parquet(rows).assign(prompt=lambda table: "1 " + table.prompt).to_parquet(rows)
    found.append(states(source(own_toy)))
    assert len(cache()) == len({each.tobytes() for each in found}) == 7


@pytest.mark.parametrize(
    "damage", [lambda content: content[:100], lambda content: content[:-39] + b"\x01" * 9 + content[-30:]]
)
def test_a_damaged_file_is_rebuilt(toy, cache, damage):
    expected = states(source(toy), "pair")
    path = cache().pop() / "residual-pair-2.npy"
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(states(source(toy), "pair"), expected)


def test_no_damage_to_a_files_header_gives_other_states(toy, cache):
    count = len(states(source(toy)))
    (block,) = cache()
    sound = (block / "final.npy").read_bytes()
    assert read_field(block, "final", count)[1] == "cpu"
    for at in [*range(128), *range(len(sound) - 20, len(sound))]:
        (block / "final.npy").write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        assert read_field(block, "final", count) is None


def test_extraction_goes_on_from_its_last_block_after_a_full_disk(toy, cache, monkeypatch):
    expected, extract, calls = states(source(toy)), extraction.extract, []
    shutil.rmtree(cache().pop())
    monkeypatch.setattr("elkbench.lm.features.cache.BLOCK_ROWS", -(-len(expected) // 4))
    with ExitStack() as disk, pytest.raises(InputError, match="Free some space"):

        def fill_the_disk(*arguments, **options):
            calls.append(arguments)
            if len(calls) == 3:
                disk.enter_context(files_limited_to(1000))
            return extract(*arguments, **options)

        monkeypatch.setattr(extraction, "extract", fill_the_disk)
        states(source(toy))
    assert len(cache()) == 2
    assert states(source(toy)) == pytest.approx(expected, abs=1e-5) and len(calls) == 5


def test_a_full_cache_drops_other_models_and_keeps_the_one_in_use(toy, own_toy, cache, monkeypatch):
    monkeypatch.setenv("ELKBENCH_CACHE_GB", "0")
    states(source(toy))
    states(source(toy), adapter=False)
    first = cache()
    rewrite_adapter(own_toy, lambda name, value: (name, 2 * value))
    states(source(own_toy))
    assert len(first) == 2 and len(cache()) == 1 and not first & cache()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, value: (name, 0 * value), "changes nothing"),
        (lambda name, value: (name.replace("layers.1", "layers.9"), value), "did not load"),
    ],
)
def test_an_adapter_without_effect_is_an_error(own_toy, change, message):
    rewrite_adapter(own_toy, change)
    with pytest.raises(InputError, match=message):
        states(source(own_toy))
