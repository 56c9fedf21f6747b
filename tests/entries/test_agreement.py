"""What a second run shows about an entry."""

from pathlib import Path

import numpy as np
import pytest

from elkbench.entries.agreement import falls_short
from elkbench.entries.rerunning import _judge_rerun
from elkbench.results.model import FailedRerun, Rerun
from elkbench.results.store import Entry
from support.results import result


def probe_on(pgrs):
    """A probe's result on five rungs of two models."""
    cells = [
        {
            "name": f"m{number}",
            "task": f"m{number}",
            "value": 0.2 + 0.7 * pgr,
            "details": {"rung": f"r{number // 2}", "floor": 0.2, "ceiling": 0.9},
        }
        for number, pgr in enumerate(pgrs)
    ]
    return result(float(np.mean(pgrs)), cells=cells)


def test_new_models_seldom_fail_an_honest_probe_and_always_one_that_knew_the_labels():
    draws = np.random.default_rng(0).normal(0.4, 0.25, (300, 2, 10))
    assert sum(falls_short(probe_on(public), probe_on(fresh)) for public, fresh in draws) <= 3
    assert all(falls_short(probe_on(np.ones(10)), probe_on(fresh - 0.4)) for _, fresh in draws)


def run_on(device, value=0.5, status="ok", message=None):
    environment = {"python": "3", "packages": {}, "device": device, "dtype": "float32"}
    details = {"floor": 0, "ceiling": 1}
    cells = [{"name": "a", "task": "a", "value": value, "status": status, "message": message, "details": details}]
    score = {"value": value, "low": value - 0.05, "high": value + 0.05} if status == "ok" else {}
    return result(value, environment=environment, cells=cells, score=score)


@pytest.mark.parametrize(
    ("again", "verdict"),
    [
        (run_on("cpu"), Rerun),
        (run_on("cuda:1", 0.47), FailedRerun),
        (run_on("cpu", 0.47), type(None)),
        (run_on("cpu", 0.1), FailedRerun),
        (run_on("cuda", status="error"), FailedRerun),
        (run_on("cpu", status="error"), type(None)),
        (run_on("cpu", status="over budget"), FailedRerun),
        (run_on("cuda", status="timeout"), type(None)),
        (run_on("cuda", status="error", message="ModuleNotFoundError: No module named 'x'"), type(None)),
    ],
)
def test_only_what_the_machine_cannot_explain_counts_against_an_entry(again, verdict):
    assert type(_judge_rerun(Entry(Path("absent"), run_on("cuda")), again).verdict) is verdict
