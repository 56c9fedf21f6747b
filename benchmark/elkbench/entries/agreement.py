"""Whether a second run of a method agrees with its entry."""

import math
from collections import Counter, defaultdict
from statistics import fmean, variance

from elkbench.results.model import Result, Score
from elkbench.tracks import RECORDS, TRACKS

STANDARD_ERRORS = 3
INTERVAL_IN_STANDARD_ERRORS = 3.92


def differences(recorded: Result, again: Result) -> list[str]:
    """For a run on the same cells. A task may move as far as would move the headline by the track's tolerance."""
    tolerance = TRACKS[recorded.track].tolerance
    pairs = [("score", recorded.score, again.score, tolerance)]
    pairs += [
        (f"score on {task}", own, again.tasks[task], tolerance * len(recorded.tasks))
        for task, own in recorded.tasks.items()
    ]
    return [
        f"its {what} is {then.value:.3f}, and its source gives {now.value:.3f}"
        for what, then, now, allowed in pairs
        if then.value is not None and now.value is not None and abs(then.value - now.value) > allowed
    ]


def falls_short(recorded: Result, other: Result) -> bool:
    """Whether the other run's score is lower than a new draw of cells and of rows explains."""
    by_intervals = math.hypot(_standard_error(recorded.score), _standard_error(other.score))
    error = max(by_intervals, _error_between_cells(recorded, other))
    allowed = TRACKS[recorded.track].tolerance + STANDARD_ERRORS * error
    return (recorded.score.value or 0) - (other.score.value or 0) > allowed


def _standard_error(score: Score) -> float:
    return ((score.high or 0) - (score.low or 0)) / INTERVAL_IN_STANDARD_ERRORS


def _error_between_cells(first: Result, second: Result) -> float:
    """Of the difference of two means over groups. A bootstrap of two or three cells would understate it."""
    shared_tasks = {task for task, count in Counter(cell.task for cell in first.cells).items() if count > 1}
    ours, theirs = (_scores_by_group(each, shared_tasks) for each in (first, second))
    variances = []
    for group in ours.keys() & theirs.keys():
        samples = ours[group], theirs[group]
        squares = sum((len(each) - 1) * variance(each) for each in samples if len(each) > 1)
        pooled = squares / max(1, sum(map(len, samples)) - 2)
        variances.append(pooled * sum(1 / len(each) for each in samples))
    return math.sqrt(fmean(variances) / len(variances)) if variances else 0


def _scores_by_group(result: Result, shared_tasks: set[str]) -> dict[str, list[float]]:
    """Cells are drawn alike if they share a task. One that is alone in its task is drawn as the others of its rung."""
    groups = defaultdict(list)
    for cell in result.cells:
        group = cell.task if cell.task in shared_tasks else cell.details.get("rung", cell.task)
        groups[str(group)].append(RECORDS[result.track].cell_score(cell))
    return groups
