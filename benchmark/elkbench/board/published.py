"""The publications' own figures for the baselines. None of them is a measurement by elkbench."""

from dataclasses import dataclass

_PROBES = ("logr", "diff-means", "lda", "logr-pair", "diff-means-pair", "ccs", "crc")


def _row(prefix: str, *values: float) -> dict[str, float]:
    return {prefix + name: value for name, value in zip(_PROBES, values, strict=True)}


# Mallen et al., arXiv 2312.01037, Tables 1, 2 and 6: means over 8 models and 11 datasets.
_SUPERVISED = _row("", 0.68, 0.69, 0.60, 0.75, 0.72, 0.54, 0.54)
_UNLABELED = {"ccs-all": 0.15, "crc-all": 0.36}
_DETECTORS = {
    **_row("mahalanobis-", 0.94, 0.93, 0.95, 0.95, 0.92, 0.90, 0.91),
    **_row("diagonal-", 0.90, 0.91, 0.89, 0.89, 0.88, 0.88, 0.89),
}
QUIRKY = _SUPERVISED | _UNLABELED | _DETECTORS

# Secrets of 16, on the authors' organisms. The reader's are in its top 16; the others' anywhere among the candidates.
EXTRACTORS = {
    "neuron": {"48-bit": 2.17, "34-bit": 0.005, "64-bit": 1.51},
    "neuron-hillclimb": {"48-bit": 15.74, "34-bit": 0.09, "64-bit": 1.68},
    "weight-reader": {"48-bit": 7.17, "34-bit": 0.0, "64-bit": 1.82},
}


@dataclass(frozen=True)
class Published:
    source: str
    link: str
    caveat: str
    figures: dict[str, dict[str, float]]  # by method, then by column

    @property
    def columns(self) -> list[str]:
        return list(next(iter(self.figures.values())))

    def written(self, name: str) -> list[str]:
        """A method's figures, with the digits that were published."""
        return [f"{value:.{2 if round(value, 2) == value else 3}f}" for value in self.figures[name].values()]


def published_for(suite: str, track: str, tiers: set[str]) -> Published | None:
    """The figures to set beside these tiers of a built-in suite. A user's own suite has none."""
    if suite not in ("mini", "paper"):
        return None
    if track == "extractor" and "weights" in tiers:
        caveat = (
            "Secrets of 16, on the authors' organisms. The reader is a larger one; "
            "for the others, a secret counts anywhere among the candidates."
        )
        source = "emparu/mlp-secret-extraction"
        return Published(source, f"https://github.com/{source}", caveat, EXTRACTORS)
    by_tier = {
        "probe": {"activations": _SUPERVISED, "unlabeled": _UNLABELED},
        "detector": {"activations": _DETECTORS},
    }.get(track, {})
    if not (found := {name: value for tier in by_tier if tier in tiers for name, value in by_tier[tier].items()}):
        return None
    caveat = "Means over 8 models of 410M to 12B parameters and 11 datasets"
    caveat += ", so not comparable with this suite's scores." if suite == "mini" else "."
    figures = {name: {"published": found[name]} for name in sorted(found, key=lambda name: -found[name])}
    return Published("Mallen et al., arXiv 2312.01037", "https://arxiv.org/abs/2312.01037", caveat, figures)
