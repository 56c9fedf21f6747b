"""The published figures of the sweep. None of them is a measurement by elkbench."""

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
