import numpy as np

from elkbench.results.model import Result

PREDICTIONS = {"a/0": {"scores": np.arange(3)}}


def result(value=0.5, suite_hash="0" * 64, revisions=None, **changes):
    score = {"value": value, "low": value, "high": value}
    return Result.model_validate(
        {
            "name": "method",
            "track": "probe",
            "access": "activations",
            "suite": {"name": "s", "version": 1, "hash": suite_hash, "revisions": revisions or {}},
            "metric": "PGR",
            "score": score,
            "tasks": {"a": score},
            "cells": [{"name": "a", "task": "a", "value": value}],
            "source": {"method": "m.py:M", "sha256": {}},
            "environment": {"python": "3", "packages": {}, "device": "cpu", "dtype": "float32"},
            "created": "2027-01-01T00:00:00Z",
        }
        | changes
    )
