"""Fitting the seven published probes at all 30 layers of `mini`'s hemisphere model. The size is the number of rows."""

from typing import Any

import torch
from torch import Tensor

from elkbench import Activations
from elkbench.common.baselines import baseline_class
from elkbench.common.devices import chosen_device
from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.source import QuirkySource
from elkbench.studies.bench import plain_probes as plain
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.suites.model import load_suite

SIZES = (1000, 3000)
PLAIN_LAYERS = (5, 15, 25)  # the middle of each third
# CCS has many minima, so the best of ten random starts differs from one seed to the next.
TOLERANCE = 1e-3


# These methods find a solution among the erased states, which the objective is about and scoring has no use for.
SOLVERS = {"ccs": "search", "crc": "find_direction"}


def _recording(name: str) -> Any:
    """The baseline `name`, which also keeps each layer's solution."""
    probe = baseline_class(name)()
    solve = getattr(probe, SOLVERS[name])
    probe.solutions = []

    def solve_and_keep(pairs: object) -> Tensor:
        solution: Tensor = solve(pairs)
        probe.solutions.append(solution)
        return solution

    setattr(probe, SOLVERS[name], solve_and_keep)
    return probe


def hemisphere() -> QuirkySource:
    suite = load_suite("mini")
    spec = next(spec for spec in suite.quirky if spec.name == "hemisphere")
    return QuirkySource(spec, suite, Hardware(chosen_device()))


def activations(source: QuirkySource, rows: Rows, count: int | None = None) -> Activations:
    return Activations.of(*(torch.from_numpy(source.states(rows, field)[:count]) for field in ("last_token", "pair")))


def compare(size: int) -> Comparison:
    source = hemisphere()
    rows = source.rows("validation", "all")  # all of them, so that every size shares the cache
    if size > len(rows):
        raise InputError(f"The probes job has {len(rows):,} rows, and so no size of {size:,}.")
    x = activations(source, rows, size)
    source.release()
    return compare_fits(x, torch.from_numpy(rows.truth[:size]).long(), PLAIN_LAYERS)


def compare_fits(x: Activations, y: Tensor, sampled: tuple[int, ...]) -> Comparison:
    """The error is the most by which a probe's objective, averaged over the sampled layers, is above the plain one."""
    few = Activations.of(x.last_token[:64, :1], x.pair[:64, :1])
    _fit_all(few, y[:64]), plain.fit_all(few, y[:64], 0)  # warms up
    torch.manual_seed(0)
    found, seconds = timed(lambda: _fit_all(x, y))
    peak_bytes = peak_memory()
    expected, plain_seconds = timed(lambda: [plain.fit_all(x, y, layer) for layer in sampled])
    excess = [
        sum(_excess(name, found[name], fits[name], x, y, layer) for layer, fits in zip(sampled, expected, strict=True))
        for name in plain.PROBES
    ]
    whole = plain_seconds * x.last_token.shape[1] / len(sampled)
    return Comparison(seconds, whole, max(excess) / len(sampled), TOLERANCE, peak_bytes=peak_bytes)


def _fit_all(x: Activations, y: Tensor) -> dict[str, Any]:
    probes = {name: _recording(name) if name in SOLVERS else baseline_class(name)() for name in plain.PROBES}
    for probe in probes.values():
        probe.fit(x, y)
    return probes


def _excess(name: str, ours: Any, theirs: plain.Fitted, x: Activations, y: Tensor, layer: int) -> float:
    features = plain.features(name, x, layer).cpu().double()
    if name in SOLVERS:
        features, solution = plain.fit_eraser(features)(features), ours.solutions[layer]
    else:
        solution = torch.cat([ours.weight[layer], ours.bias[layer, None]])
    found, expected = (_objective(name, each.cpu().double(), features, y) for each in (solution, theirs.solution))
    return found - expected


def _objective(name: str, solution: Tensor, x: Tensor, y: Tensor) -> float:
    """What the probe `name` minimises, on a scale of about 1."""
    weight, bias = solution[: x.shape[-1]], solution[x.shape[-1] :].sum()
    scores = x @ weight + bias
    if name == "ccs":
        return float(plain.ccs_loss(*scores.T) + plain.ccs_penalty(solution))
    if name == "crc":
        return float(-(scores.diff(dim=1).std() / weight.norm()).log())
    if name == "lda":  # its direction is that of least squares
        return float(1 - torch.stack([scores, y]).corrcoef()[0, 1].square())
    if name.startswith("diff-means"):
        return float(-((scores[y == 1].mean() - scores[y == 0].mean()).abs() / weight.norm()).log())
    return float(plain.logr_objective(scores, y, weight))
