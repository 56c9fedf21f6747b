import contextlib

import numpy as np
import pytest

from elkbench.errors import InputError
from elkbench.quirky import finetuning
from elkbench.quirky.hardware import Hardware
from elkbench.quirky.recipe import Recipe
from elkbench.quirky.rows import read_rows
from elkbench.suites.assets import Asset
from support.interrupts import interrupted_after


def test_batches_draw_the_cells_equally_and_hold_both_characters(toy):
    rows = read_rows(toy.with_name("dataset"), "train")
    for batch in map(np.array, finetuning.draw_batches(rows, Recipe(steps=5, batch=16))):
        assert rows[batch].cell_counts().tolist() == [4, 4, 4, 4]
        assert (rows.ids[batch[::2]] == rows.ids[batch[1::2]]).all() and rows.is_bob[batch].sum() == 8


@pytest.mark.parametrize("full", [False, True])
def test_an_interrupted_run_resumes_to_the_same_weights(toy, tmp_path, full):
    def train(name, rate=1e-2):
        rows, recipe = read_rows(toy.with_name("dataset"), "train"), Recipe(steps=8, rate=rate, full=full)
        losses = finetuning.finetune(
            Asset(path=str(toy.with_name("base"))), rows, recipe, Hardware("cpu"), tmp_path / name
        )
        return losses, next((tmp_path / name).glob("*.safetensors")).read_bytes()

    with interrupted_after(finetuning, 4), contextlib.suppress(KeyboardInterrupt):
        train("resumed")
    assert not (tmp_path / "resumed").exists()
    with pytest.raises(InputError, match="other data or settings"):
        train("resumed", rate=1e-3)
    assert train("resumed") == train("straight")
    assert not list(tmp_path.glob("*.checkpoint"))
