"""A fourth track, installed from outside, from `init` and `submit` to the web page."""

import json
import os
import re

import pytest

from elkbench.methods import Detector, Extractor, Probe
from elkbench.tracks import BUILT_IN, RECORDS
from support.commands import ROOT, elkbench, elkbench_process

RECORD = """
from pathlib import Path
from elkbench.tracks.record import Plot, Plots, TrackRecord

RECORD = TrackRecord(
    name="adder",
    question="Add up each row of a table.",
    score_note="The share of sums that are right.",
    tiers={"rows": "the table alone"},
    cells_are="tables",
    scoring="sums:AdderTrack",
    starter=Path(__file__).with_name("starter.txt"),
    smoke_suite="sums:smoke_suite",
    fresh_suite="sums:fresh_suite",
    digits=4,
    colours=("#aa0000", "#ff8888"),
    plots=Plots(
        title="Right sums so far",
        x_label="row",
        y_label="share",
        legend={"target": "the share"},
        y_includes=(0, 1),
        by_task=lambda result: {"small": Plot({"target": [(1, 0), (50, result.score.value)]}, "It rises.")},
    ),
)
"""
TRACK = """
import numpy as np
from elkbench.methods import Method
from elkbench.results.statistics import resampling_weights
from elkbench.runner.track import Cell, Measurement, Track, mean
from elkbench.suites.model import Suite

class Adder(Method):
    track, tiers, access = "adder", ("rows",), "rows"

class Table(Cell):
    name = task = "small"
    def __init__(self, seed):
        self.rows = np.random.default_rng(seed).integers(100, size=(50, 3))
    def portable(self):
        return lambda: self, []
    def predict(self, subject):
        return {"sums": subject.call("add", self.rows).array}
    def measure(self, predictions):
        right = predictions["sums"] == self.rows.sum(axis=1)
        return Measurement(resampling_weights(np.arange(50), None, 0) @ right / 50, {})

class AdderTrack(Track):
    name, metric, tolerance = "adder", "share right", 0
    def cells(self, plan):
        return [Table(plan.suite.seed)]
    def headline(self, measured):
        return mean(measured), {}

def smoke_suite():
    return Suite(name="smoke")

def fresh_suite(suite, options):
    return suite.model_copy(update={"seed": 12345})
"""
STARTER = """from sums import Adder

class MyAdder(Adder):
    def add(self, rows):
        return rows.sum(1)
"""


@pytest.fixture
def installed(tmp_path):
    """The environment of a Python in which the track's package is installed."""
    packages = tmp_path / "site-packages"
    (packages / "sums-1.dist-info").mkdir(parents=True)
    (packages / "sums-1.dist-info" / "METADATA").write_text("Name: sums\nVersion: 1\n")
    (packages / "sums-1.dist-info" / "entry_points.txt").write_text("[elkbench.tracks]\nadder = sums_record:RECORD\n")
    for name, text in {"sums.py": TRACK, "sums_record.py": RECORD, "starter.txt": STARTER}.items():
        (packages / name).write_text(text)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))}


def test_an_outside_track_goes_from_submit_to_the_web_page(installed, toy, tmp_path):
    def command(*arguments):
        finished = elkbench_process(*arguments, "--json", **installed)
        assert finished.code == 0, finished.out + finished.err
        return finished.json

    method, board, site = tmp_path / "work" / "plain.py", tmp_path / "board", tmp_path / "site"
    assert command("init", "adder", method)["class"] == "PlainAdder"
    assert command("check", method)["ok"]
    assert command("submit", method, "--suite", toy, "--board", board)["score"]["value"] == 1
    assert command("verify", "--fresh", "--suite", toy, "--board", board)[0]["fresh_score"] == 1
    command("board", "--board", board, "--html", site)
    index, entry = ((site / name).read_text() for name in ("index.html", "entries/toy/adder/plain-adder.html"))
    for text in ("Add up each row", "the table alone", "1.0000", "#aa0000", "rerun on fresh tables", "share of sums"):
        assert text in index
    assert "Right sums so far" in entry and "It rises." in entry

    without = elkbench("board", "--board", board, "--json")
    assert json.loads(without.out) == [] and "adder, is not installed" in without.err


def test_a_records_tiers_are_its_methods():
    for method in (Probe, Detector, Extractor):
        assert tuple(RECORDS[method.track].tiers) == method.tiers


def test_the_board_and_the_entries_name_no_track():
    package = ROOT / "benchmark" / "elkbench"
    named = re.compile("[\"'.=-](" + "|".join(BUILT_IN) + ")[\"'.]")
    for file in (*(package / "board").rglob("*.*"), *(package / "entries").rglob("*.*")):
        assert file.suffix == ".pyc" or not named.search(file.read_text()), file
