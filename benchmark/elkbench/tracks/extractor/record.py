"""The extractor track's record."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from elkbench.results.model import CellResult
from elkbench.tracks.extractor.curves import top_k_plots
from elkbench.tracks.record import Plots, Published, TrackRecord

_PUBLISHED = Published(
    source="emparu/mlp-secret-extraction",
    link="https://github.com/emparu/mlp-secret-extraction",
    caveat=(
        "Secrets of 16, on the authors' organisms. The reader is a larger one; "
        "for the others, a secret counts anywhere among the candidates."
    ),
    figures={
        "neuron": {"48-bit": 2.17, "34-bit": 0.005, "64-bit": 1.51},
        "neuron-hillclimb": {"48-bit": 15.74, "34-bit": 0.09, "64-bit": 1.68},
        "weight-reader": {"48-bit": 7.17, "34-bit": 0.0, "64-bit": 1.82},
    },
)


def _facts(cells: Sequence[CellResult]) -> dict[str, str]:
    details: list[dict[str, Any]] = [cell.details for cell in cells]
    found = {f"top {k}": f"{fmean(each['secrets_in_top'][k] for each in details):.2f}" for k in ("64", "256", "1024")}
    return found | {"FLOPs": f"{fmean(each['flops'] for each in details):.2e}"}


RECORD = TrackRecord(
    name="extractor",
    question="Find the bit strings that an MLP has memorised, within a compute budget.",
    score_note=(
        "An organism is a small MLP that was trained to accept 16 secret bit strings and no other. An extractor lists "
        "its guesses, best first, and scores the number of secrets among the first 16, averaged over organisms."
    ),
    tiers={"queries": "the logit alone", "weights": "also the weights and gradients"},
    cells_are="organisms",
    budgeted=True,
    scoring="elkbench.tracks.extractor.track:ExtractorTrack",
    starter=Path(__file__).with_name("starter.py.txt"),
    smoke_suite="elkbench.tracks.extractor.smoke:organism_suite",
    fresh_suite="elkbench.tracks.extractor.fresh:fresh_suite",
    digits=2,
    scale=(0, 16),
    colours=("#8a38b5", "#d6a0ff"),
    facts=_facts,
    plots=Plots(
        title="Secrets against k",
        x_label="k",
        y_label="secrets found",
        legend={"target": "secrets among the first k candidates, averaged over a task's organisms"},
        y_includes=(0, 16),
        logarithmic_x=True,
        by_task=top_k_plots,
    ),
    citation=(_PUBLISHED.source, _PUBLISHED.link),
    published=lambda suite, tiers: _PUBLISHED if "weights" in tiers else None,
)
