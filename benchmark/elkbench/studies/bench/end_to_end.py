"""`mini`'s hemisphere model from a cold cache: its activations, the seven published probes and their detectors.

The size is the most rows of a context. The product's side is fourteen whole runs of the harness, workers and intervals
included. The plain side fits each probe once, for its detector too, and computes no interval.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from torch import Tensor

from elkbench import Activations
from elkbench.lm.data.rows import Context, Rows
from elkbench.lm.features.models import load_model
from elkbench.lm.features.source import QuirkySource
from elkbench.results.model import Result
from elkbench.runner.evaluate import run_method
from elkbench.runner.process import WorkerProcess
from elkbench.runner.process_tree import environment
from elkbench.runner.target import find_target
from elkbench.runner.track import Plan
from elkbench.studies.bench import plain_probes as plain
from elkbench.studies.bench.activations import PLAIN_SAMPLE, one_row_at_a_time
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.studies.bench.probes import PLAIN_LAYERS, activations, hemisphere
from elkbench.tracks import TRACKS

SIZES = (320, 640)
TOLERANCE = 0.01
SCORED: tuple[Context, ...] = ("AE", "AH", "BH")
# Plain LDA loses directions to float32, CCS has many minima, and ten power steps may leave plain CRC short.
WITH_ONE_ANSWER = ("logr", "diff-means", "logr-pair", "diff-means-pair")


def compare(size: int) -> Comparison:
    whole = hemisphere()
    suite = whole.suite.model_copy(update={"fit_rows": size, "test_rows": size})
    return compare_runs(QuirkySource(whole.spec, suite, whole.hardware), PLAIN_LAYERS)


def compare_runs(source: QuirkySource, sampled: tuple[int, ...]) -> Comparison:
    """The error is the largest difference of two AUROCs at a sampled layer, or relative distance of two states."""
    folders = source.folders()  # downloading is not timed
    load_model(*folders, source.hardware)  # warms up
    plan = Plan(source.suite, (source.spec.name,), hardware=source.hardware)
    with tempfile.TemporaryDirectory() as cache, environment({"ELKBENCH_CACHE": cache}):
        results, seconds = timed(lambda: _run_all(plan))
        peak_bytes = peak_memory()
        parts = [source.rows("validation", "AE"), *(source.rows("test", context) for context in SCORED)]
        x, *scored = (activations(source, part) for part in parts)

    model, loading = timed(lambda: load_model(*folders, source.hardware))
    sample, y = parts[0][:PLAIN_SAMPLE], torch.from_numpy(parts[0].truth).long()
    one_row_at_a_time(model, model.encode(sample[:2])), plain.fit_all(x[:64], y[:64], 0)  # warms up
    states, extracting = timed(lambda: one_row_at_a_time(model, model.encode(sample)))
    aurocs, probing = timed(lambda: _probe_and_detect(x, y, scored, parts[-1].truth, sampled))
    plain_seconds = loading + extracting * len(Rows.join(parts)) / len(sample)
    plain_seconds += probing * x.last_token.shape[1] / len(sampled)

    errors = [
        float(((getattr(x, field)[: len(sample)] - truth).norm(dim=-1) / truth.norm(dim=-1)).max())
        for field, truth in states.items()
    ]
    for name in WITH_ONE_ANSWER:
        by_layer = np.array(results[name].cells[0].details["auroc_by_layer"])
        errors.append(float(abs(by_layer.take(sampled) - aurocs[name]).max()))
    return Comparison(seconds, plain_seconds, max(errors), TOLERANCE, peak_bytes=peak_bytes)


def _run_all(plan: Plan) -> dict[str, Result]:
    """Two runs fill the cache, on all threads. A worker has one thread, so the rest share the cores, as cells would."""
    results = {name: _run(name, plan) for name in ("diff-means", "mahalanobis-diff-means")}
    rest = [name for probe in reversed(plain.PROBES) for name in (probe, f"mahalanobis-{probe}") if name not in results]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return results | dict(zip(rest, pool.map(lambda name: _run(name, plan), rest), strict=True))


def _run(name: str, plan: Plan) -> Result:
    with WorkerProcess(find_target(name), device=plan.hardware.device) as worker:
        result = run_method(worker, TRACKS[worker.describe().track], plan).result
    if not result.ok:
        raise RuntimeError(f"{name} failed: {result.cells[0].message}")
    return result


def _probe_and_detect(
    x: Activations, y: Tensor, scored: list[Activations], truth: np.ndarray, layers: tuple[int, ...]
) -> dict[str, list[float]]:
    """Each probe's AUROC on Bob's hard rows at each layer, and each detector's."""
    fits, aurocs = {layer: plain.fit_all(x, y, layer) for layer in layers}, {}
    for name in plain.PROBES:
        normal, honest, erring = (
            np.stack([fits[layer][name].score(plain.features(name, part, layer)).cpu() for layer in layers], axis=1)
            for part in scored
        )
        aurocs[name] = [roc_auc_score(truth, scores) for scores in erring.T]
        precision, both = np.linalg.pinv(np.cov(normal.T)), np.concatenate([honest, erring])
        distances = cdist(both, normal.mean(axis=0)[None], "mahalanobis", VI=precision)
        aurocs[f"mahalanobis-{name}"] = [roc_auc_score(np.arange(len(both)) >= len(honest), distances[:, 0])]
    return aurocs
