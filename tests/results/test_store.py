import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from elkbench.errors import InputError
from elkbench.results.checksums import edited_parts
from elkbench.results.model import Result
from elkbench.results.store import read_entries, write_entry
from support.results import PREDICTIONS, result

NUMBERS, TEXTS = st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=20)
DETAILS = st.dictionaries(
    TEXTS, st.one_of(st.none(), st.booleans(), st.integers(), TEXTS, st.lists(NUMBERS, max_size=3))
)
ARRAYS = arrays(st.sampled_from([np.uint8, np.uint16, np.int64]), array_shapes(min_dims=0, max_dims=2, min_side=0))


@given(NUMBERS, TEXTS, DETAILS, ARRAYS, st.binary())
def test_an_entry_comes_back_as_it_was_written(tmp_path_factory, value, text, details, array, source):
    cells = [{"name": text, "task": text, "value": value, "details": details}]
    made, board = result(value=value, description=text, author=text, cells=cells), tmp_path_factory.mktemp("board")
    write_entry(board, made, {"a/0": {"scores": array}}, {"lib/m.py": source}, replace=False)
    (entry,), damaged = read_entries(board)
    assert entry.result == made == Result.model_validate_json(made.model_dump_json()) and not damaged
    np.testing.assert_array_equal(entry.predictions()["a/0"]["scores"], array, strict=True)
    assert (entry.folder / "source/lib/m.py").read_bytes() == source and not edited_parts(entry.folder, entry.result)


def test_a_result_cannot_have_a_score_over_a_failed_cell():
    with pytest.raises(ValueError, match="every cell"):
        result(cells=[{"name": "a", "task": "a", "status": "timeout"}])


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "", "a\n"])
def test_a_name_cannot_leave_its_folder(name):
    with pytest.raises(ValueError, match="pattern"):
        result(name=name)


def test_an_entry_is_replaced_only_when_asked(tmp_path):
    write_entry(tmp_path, result(value=0.1), PREDICTIONS, {"m.py": b"one"}, replace=False)
    with pytest.raises(InputError, match="--replace"):
        write_entry(tmp_path, result(value=0.2), PREDICTIONS, {}, replace=False)
    write_entry(tmp_path, result(value=0.3), PREDICTIONS, {"m.py": b"two"}, replace=True)
    (entry,), damaged = read_entries(tmp_path)
    assert (entry.result.score.value, damaged) == (0.3, [])
    assert (entry.folder / "source" / "m.py").read_bytes() == b"two"
    assert np.array_equal(entry.predictions()["a/0"]["scores"], PREDICTIONS["a/0"]["scores"])


def test_an_entry_outlives_a_kill_in_the_middle_of_its_replacement(tmp_path):
    folder = write_entry(tmp_path, result(value=0.1), PREDICTIONS, {}, replace=False)
    folder.rename(folder.with_name(f".replaced-{folder.name}"))
    folder.with_name(".partial-x").mkdir()
    entries, damaged = read_entries(tmp_path)
    assert ([entry.result.score.value for entry in entries], damaged) == ([0.1], [])


def test_simultaneous_submits_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: write_entry(tmp_path, result(name=f"m{n % 8}"), PREDICTIONS, {}, replace=True), range(24)
            )
        )
    entries, damaged = read_entries(tmp_path)
    assert (len(entries), damaged) == (8, [])


def test_a_damaged_or_newer_entry_is_named_and_hides_no_other(tmp_path):
    folder = write_entry(tmp_path, result(), PREDICTIONS, {}, replace=False)
    (shutil.copytree(folder, folder.with_name("cut")) / "result.json").write_text('{"name":')
    (shutil.copytree(folder, folder.with_name("newer")) / "result.json").write_text(json.dumps({"format": 99}))
    entries, (cut, newer) = read_entries(tmp_path)
    assert len(entries) == 1 and "cut" in cut and "upgrade elkbench" in newer
