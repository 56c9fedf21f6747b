"""A cell that is run with several seeds: how its predictions are kept, and how they make one measurement."""

from collections.abc import Sequence

import numpy as np

from elkbench.results.statistics import Samples
from elkbench.runner.track import Arrays, Cell, Measurement


def join_seeds(runs: Sequence[Arrays]) -> Arrays:
    """The first seed's arrays keep their names, and seed n's are NAME@n."""
    later = {f"{name}@{number}": array for number, run in enumerate(runs[1:], 1) for name, array in run.items()}
    return runs[0] | later


def split_seeds(predictions: Arrays) -> list[Arrays]:
    runs: dict[int, Arrays] = {}
    for key, array in predictions.items():
        name, _, number = key.partition("@")
        runs.setdefault(int(number or 0), {})[name] = array
    return [runs[number] for number in range(len(runs))]


def measure_seeds(cell: Cell, predictions: Arrays) -> Measurement:
    """The details are the first seed's, with each seed's value as `by_seed`."""
    runs = [cell.measure(run) for run in split_seeds(predictions)]
    if len(runs) == 1:
        return runs[0]
    details = runs[0].details | {"by_seed": [float(run.samples[0]) for run in runs]}
    shared = [name for name in runs[0].unranked if all(name in run.unranked for run in runs)]
    unranked = {name: _over_seeds([run.unranked[name] for run in runs]) for name in shared}
    return Measurement(_over_seeds([run.samples for run in runs]), details, unranked)


def _over_seeds(runs: Sequence[Samples]) -> Samples:
    """The value is the seeds' mean. Resamples take the seeds in turn, so the interval covers any one seed's run."""
    stacked = np.stack(runs)
    resamples = np.arange(stacked.shape[1])
    samples: Samples = stacked[resamples % len(runs), resamples]
    samples[0] = stacked[:, 0].mean()
    return samples
