"""Taking a function through a probe's or a detector's cell, with no worker."""

import numpy as np

from elkbench.runner.track import Plan, Returned
from elkbench.suites.model import load_suite
from elkbench.tracks import TRACKS
from elkbench.tracks.quirky_inputs import in_this_process


class InProcess:
    """A method's handle that keeps the inputs of each call."""

    access, device = "model", "cpu"

    def __init__(self, score=lambda x: x.last_token[:, 1, 0]):
        self.score, self.inputs = score, []

    def call(self, function, provider, *_, **__):
        self.inputs.append(in_this_process(provider))
        return Returned(np.asarray(self.score(self.inputs[-1])) if function == "score" else None, "", {"drew": False})


def cell_of(suite, track, **options):
    return TRACKS[track].cells(Plan(load_suite(str(suite)), **options))[0]
