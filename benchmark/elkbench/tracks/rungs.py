"""The score of a suite whose tasks are on rungs: each rung's mean, and the mean and the worst of those."""

from collections import defaultdict
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from elkbench.common.storage import json_digest
from elkbench.results.statistics import RESAMPLES, Samples
from elkbench.runner.track import Measured, Track, by_task
from elkbench.suites.model import QuirkySpec

WORST = "worst rung"


def rung_details(
    spec: QuirkySpec, track: Literal["probe", "detector"], *, floor: float = 0, ceiling: float = 1
) -> dict[str, Any]:
    """A cell's rung, and its privileged reference: as an AUROC, and on the scale from `floor` to `ceiling`."""
    details: dict[str, Any] = {"rung": spec.rung} if spec.rung else {}
    if spec.reference and track in spec.reference and ceiling > floor:
        details["reference_auroc"] = spec.reference[track]
        details["reference"] = (spec.reference[track] - floor) / (ceiling - floor)
    return details


def has_rungs(measured: Measured) -> bool:
    return any("rung" in measurement.details for _, measurement in measured)


def over_rungs(track: Track, measured: Measured) -> tuple[Samples | None, dict[str, Samples]]:
    """Each task is one model. A resample draws a rung's models anew, as well as each model's rows."""
    scores: dict[str, dict[str, Samples]] = defaultdict(dict)
    for task, cells in by_task(measured).items():
        if (score := track.task_score(cells)) is None:
            return None, {}
        scores[cells[0][1].details["rung"]][task] = score
    rungs = {}
    for rung, own in scores.items():
        tasks = sorted(own)
        rungs[rung] = (model_weights(tasks) * np.stack([own[task] for task in tasks], axis=1)).sum(axis=1)
    stacked = np.stack(list(rungs.values()))
    return stacked.mean(axis=0), rungs | {WORST: stacked.min(axis=0)}


def model_weights(models: list[str]) -> NDArray[np.float64]:
    """[1 + RESAMPLES, models], each row summing to one. Every method gets the same, so comparisons stay paired.

    A resample has one draw fewer than there are models. With as many, its variance would be too small by a factor of
    (n − 1) / n, which is a half for two models.
    """
    count = len(models)
    draws = max(1, count - 1)
    equal = np.full(count, 1 / count)
    random = np.random.default_rng(int(json_digest(models), 16))
    return np.vstack([equal, random.multinomial(draws, equal, size=RESAMPLES) / draws])
