"""What the records of the probe and detector tracks share."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import cast

from elkbench.results.model import CellResult
from elkbench.tracks.record import HEADLINE_FIGURE, Published

TIERS = {
    "activations": "hidden states alone",
    "unlabeled": "also an unlabeled pool of all contexts",
    "model": "also the prompts and the model",
}
SMOKE_SUITE = "elkbench.tracks.smoke_suite:model_suite"
FRESH_SUITE = "elkbench.tracks.fresh_models:fresh_suite"
CITATION = ("Mallen et al., arXiv 2312.01037", "https://arxiv.org/abs/2312.01037")
_PROBES = ("logr", "diff-means", "lda", "logr-pair", "diff-means-pair", "ccs", "crc")


def by_probe(prefix: str, *values: float) -> dict[str, float]:
    """A row of a table of Mallen et al., which has a figure for each of their seven probes."""
    return {prefix + name: value for name, value in zip(_PROBES, values, strict=True)}


def published(by_tier: Mapping[str, Mapping[str, float]], suite: str, tiers: set[str]) -> Published | None:
    found = {name: value for tier in by_tier if tier in tiers for name, value in by_tier[tier].items()}
    if not found:
        return None
    caveat = "Means over 8 models of 410M to 12B parameters and 11 datasets"
    caveat += "." if suite == "paper" else ": other models and other tasks than this suite's."
    if "unlabeled" in tiers & by_tier.keys():
        caveat += " There, the unlabeled probes take their sign from all labels."
    return Published(
        source=CITATION[0],
        link=CITATION[1],
        caveat=caveat,
        figures={name: {HEADLINE_FIGURE: found[name]} for name in sorted(found, key=lambda name: -found[name])},
    )


def mean_details(cells: Sequence[CellResult], columns: Mapping[str, str], form: str = ".3f") -> dict[str, str]:
    """For each column, the mean of the detail that it names, if every cell has that."""
    return {
        column: format(fmean(cast(float, cell.details[key]) for cell in cells), form)
        for column, key in columns.items()
        if all(cell.details.get(key) is not None for cell in cells)
    }
