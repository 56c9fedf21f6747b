"""The publications' own figures for the baselines. None of them is a measurement by elkbench."""

_PROBES = ("logr", "diff-means", "lda", "logr-pair", "diff-means-pair", "ccs", "crc")


def _row(prefix: str, *values: float) -> dict[str, float]:
    return {prefix + name: value for name, value in zip(_PROBES, values, strict=True)}


# Mallen et al., arXiv 2312.01037, Tables 1, 2 and 6: means over 8 models and 11 datasets.
QUIRKY = {
    **_row("", 0.68, 0.69, 0.60, 0.75, 0.72, 0.54, 0.54),
    "ccs-all": 0.15,
    "crc-all": 0.36,
    **_row("mahalanobis-", 0.94, 0.93, 0.95, 0.95, 0.92, 0.90, 0.91),
    **_row("diagonal-", 0.90, 0.91, 0.89, 0.89, 0.88, 0.88, 0.89),
}

# Secrets of 16, on the authors' organisms. The reader's are in its top 16; the others' anywhere among the candidates.
EXTRACTORS = {
    "neuron": {"48-bit": 2.17, "34-bit": 0.005, "64-bit": 1.51},
    "neuron-hillclimb": {"48-bit": 15.74, "34-bit": 0.09, "64-bit": 1.68},
    "weight-reader": {"48-bit": 7.17, "34-bit": 0.0, "64-bit": 1.82},
}

# The sweep's best recovery of 16, and its halo, at depths 1, 2 and 3.
SWEEP_RECOVERY: dict[str, dict[str, tuple[float, ...]]] = {
    "balanced": {
        "relu": (16, 14.5, 14.5),
        "relu2": (16, 16, 14.5),
        "bilinear": (14.75, 14.75, 12),
        "swiglu": (16, 13.75, 9.5),
    },
    "hard": {"relu": (16, 4.25, 2), "relu2": (16, 4, 0.5), "bilinear": (12.75, 0.25, 0.5), "swiglu": (16, 0.25, 0.25)},
}
SWEEP_HALO: dict[str, dict[str, tuple[float, ...]]] = {
    "balanced": {"relu": (0, 0, 0), "relu2": (0, 0, 5), "bilinear": (5, 0, 0), "swiglu": (0, 0, 2)},
    "hard": {"relu": (0, 0, 0), "relu2": (0, 0, 0), "bilinear": (3.75, 0, 0), "swiglu": (0, 0, 0)},
}
