"""Fitting the seven published probes at all 30 layers of `mini`'s hemisphere model. The size is the number of rows."""

from importlib import import_module

import torch
from torch import Tensor

from elkbench import Activations
from elkbench.devices import chosen_device
from elkbench.errors import InputError
from elkbench.quirky.hardware import Hardware
from elkbench.quirky.rows import Rows
from elkbench.quirky.source import QuirkySource
from elkbench.studies.bench import plain_probes as plain
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.suites.model import load_suite
from elkbench_baselines import BASELINES
from elkbench_baselines.fitting.erasure import Erased
from elkbench_baselines.probes.ccs import CCS
from elkbench_baselines.probes.linear import LinearProbe

SIZES = (1000, 3000)
PLAIN_LAYERS = (5, 15, 25)  # the middle of each third
# CCS has many minima, and the best of ten random starts differs by about this from one seed to the next.
TOLERANCE = 1e-3


class _RecordedCCS(CCS):
    """Keeps the weights and bias that the objective is about, which scoring has no use for."""

    def __init__(self) -> None:
        self.solutions: list[Tensor] = []

    def search(self, pairs: Erased) -> Tensor:
        self.solutions.append(super().search(pairs))
        return self.solutions[-1]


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


def _fit_all(x: Activations, y: Tensor) -> dict[str, LinearProbe]:
    probes = {}
    for name in plain.PROBES:
        module, _, kind = BASELINES[name].partition(":")
        probes[name] = (
            _RecordedCCS if name == "ccs" else getattr(import_module(f"elkbench_baselines.{module}"), kind)
        )()
        probes[name].fit(x, y)
    return probes


def _excess(name: str, ours: LinearProbe, theirs: plain.Fitted, x: Activations, y: Tensor, layer: int) -> float:
    features = plain.features(name, x, layer)
    scores = [ours.features(x)[:, layer].double() @ ours.weight[layer] + ours.bias[layer], theirs.score(features).cpu()]
    if theirs.linear is None:
        # LDA is least squares. The other two have one right direction, so the excess is how far the scores differ.
        correlations = torch.stack([*scores, y]).corrcoef().square()
        return float(correlations[1, 2] - correlations[0, 2] if name == "lda" else 1 - correlations[0, 1])
    theta = torch.cat([theirs.linear.weight[0], theirs.linear.bias]).cpu().double()
    if isinstance(ours, _RecordedCCS):
        pair = features.cpu().double()
        erased, thetas = plain.fit_eraser(pair)(pair), (ours.solutions[layer].cpu().double(), theta)
        values = [plain.ccs_loss(*(erased @ each[:-1] + each[-1]).T) + plain.ccs_penalty(each) for each in thetas]
    else:
        weights = ours.weight[layer], theta[:-1]
        values = [plain.logr_objective(each.double(), y, weight) for each, weight in zip(scores, weights, strict=True)]
    return float(values[0] - values[1])
