"""Families that share a task, and tasks on rungs."""

import numpy as np
import pytest

from elkbench.organisms.files import save_organisms
from elkbench.runner.track import Plan
from elkbench.suites.assets import Asset
from elkbench.suites.model import FamilySpec, OrganismFiles, Suite
from elkbench.tracks import TRACKS

TRACK = TRACKS["extractor"]
FOUND = {"plain/0": 1, "plain/1": 2, "a/0": 0, "b/0": 4, "other/0": 3, "other/1": 4}


@pytest.fixture
def suite(tiny_organisms, tmp_path):
    save_organisms(tiny_organisms, tmp_path / "two.safetensors")
    save_organisms(tiny_organisms[:1], tmp_path / "one.safetensors")
    one, two = (Asset(path=str(tmp_path / f"{name}.safetensors")) for name in ("one", "two"))
    families = (
        FamilySpec(name="plain", weights=two, rung="easy"),
        FamilySpec(name="a", weights=one, task="drawn", rung="hard", practice=OrganismFiles(weights=two)),
        FamilySpec(name="b", weights=one, task="drawn", rung="hard"),
        FamilySpec(name="other", weights=two, rung="hard"),
    )
    return Suite(name="rungs", organisms=families)


def test_a_task_is_resampled_over_all_its_families_and_rungs_weigh_the_same(suite):
    measured = []
    for cell in TRACK.cells(Plan(suite)):
        candidates = np.packbits(cell.organisms.secrets[cell.index, : FOUND[cell.name]].numpy(), axis=1)
        measured.append((cell, cell.measure({"candidates": candidates, "flops": np.array(0)})))
    headline, rungs = TRACK.headline(measured)
    assert {name: own[0] for name, own in rungs.items()} == {"easy": 1.5, "hard": (2 + 3.5) / 2}
    assert headline[0] == (1.5 + 2.75) / 2
    assert np.unique(TRACK.task_score([pair for pair in measured if pair[0].task == "drawn"])).tolist() == [0, 2, 4]


def test_a_task_or_a_family_can_be_picked_and_practice_needs_one_family_of_a_task(suite):
    def names(task, practice=False):
        return [cell.name for cell in TRACK.cells(Plan(suite, (task,), practice))]

    assert (names("drawn"), names("b"), names("drawn", practice=True)) == (["a/0", "b/0"], ["b/0"], ["a/0", "a/1"])
