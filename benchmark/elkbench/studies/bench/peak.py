"""The fastest float32 matmul that torch reaches on this machine."""

import time
from functools import partial

import torch

from elkbench.kernels import onednn
from elkbench.studies.bench.comparison import timed

CPU_SHAPES = [(512, 512, 512), (1024, 768, 3072), (2048, 1024, 1024), (2048, 2048, 2048)]
GPU_SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192)]
SECONDS_A_TRIAL = 0.2


def matmul_peak(device: str) -> float:
    """FLOPs a second: the best single call, over several shapes and over the default BLAS and oneDNN."""
    best = 0.0
    for rows, inputs, outputs in CPU_SHAPES if device == "cpu" else GPU_SHAPES:
        x, weight = torch.randn(rows, inputs, device=device), torch.randn(outputs, inputs, device=device)
        ways = [partial(torch.mm, x, weight.T, out=x.new_empty(rows, outputs))]
        if onednn.serves(weight):
            ways.append(partial(onednn.linear, x, onednn.pack(weight), None))
        for way in ways:
            way()
            deadline = time.perf_counter() + SECONDS_A_TRIAL
            while time.perf_counter() < deadline:
                best = max(best, 2 * rows * inputs * outputs / timed(lambda: way()[0, 0].item())[1])  # noqa: B023
    return best
