"""Inside the worker: a bound on the arithmetic that torch does not count, such as NumPy's or numba's.

CPU time alone cannot tell a fast matmul from slow Python. So glibc's `profil` samples where the processor is, and the
time in each library is taken at the rate that such a library can reach: a share of this machine's best, which is
measured here. Python itself is free. Time on the CPU, unlike time on the clock, does not grow on a busy machine.
"""

import contextlib
import ctypes
import platform
import re
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray

from elkbench.tracks.extractor.torch_flops import FlopCount

MATMUL, COMPILED, ARRAYS, PYTHON = 1, 1 / 2, 1 / 8, 0  # shares of the best rate
_SHARES = {  # by the path of the code; any other library may be a BLAS
    r"/(libpython|python\d|ld-|libc\.|libm\.|libstdc|libgcc|libz|libcrypto|libssl)[^/]*$|/lib-dynload/|^\[": PYTHON,
    r"-packages/(llvmlite|numba|pydantic_core|hf_xet)/|/lib(torch_python|c10|LLVM)[^/]*$": PYTHON,
    r"-packages/(torch|numpy|scipy|sklearn|pandas)/|/lib(torch|gomp|iomp|cuda|cublas)[^/]*$": ARRAYS,
    r"^$": COMPILED,  # code that was made at run time is in no file
}
FREE_SECONDS = 0.25  # too few samples to judge by
SAMPLES_A_SECOND = 100
PAGE_BYTES = 4096
PAGES = 2**23  # Linux maps libraries from the C library's address downwards, and these 32 GiB hold them


@contextlib.contextmanager
def estimating_native_flops() -> Iterator[FlopCount]:
    """Without glibc, as on macOS, the estimate stays zero."""
    estimate = FlopCount()
    if platform.libc_ver()[0] != "glibc":
        yield estimate
        return
    rate = _best_rate()
    profil = ctypes.CDLL(None).profil
    profil.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_uint
    samples = np.zeros(PAGES, np.uint16)
    own_page = (ctypes.cast(profil, ctypes.c_void_p).value or 0) // PAGE_BYTES
    first_page = own_page - PAGES * 31 // 32
    own_before = time.process_time()
    others_before = _seconds_of_descendants()
    profil(samples.ctypes.data, samples.nbytes, first_page * PAGE_BYTES, 2**17 // PAGE_BYTES)  # a counter a page
    try:
        yield estimate
    finally:
        profil(None, 0, 0, 0)
    own = time.process_time() - own_before
    seconds = _seconds_by_share(samples, first_page)
    # An operation on a small array spends its time on overhead, about twice as much as Python takes to call it.
    in_python = own - seconds[MATMUL] - seconds[COMPILED] - seconds[ARRAYS]
    seconds[ARRAYS] = max(0, seconds[ARRAYS] - 2 * max(0, in_python))
    seconds[MATMUL] += _seconds_of_descendants() - others_before  # what another process ran is not known
    at_best_rate = sum(share * spent for share, spent in seconds.items())
    estimate.flops = int(rate * at_best_rate) if at_best_rate > FREE_SECONDS else 0


def _seconds_by_share(samples: NDArray[np.uint16], first_page: int) -> dict[float, float]:
    seconds: dict[float, float] = dict.fromkeys([MATMUL, COMPILED, ARRAYS, PYTHON], 0)
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        addresses, permissions, _, _, _, *path = line.split(maxsplit=5)
        start, stop = (max(0, int(each, 16) // PAGE_BYTES - first_page) for each in addresses.split("-"))
        if "x" in permissions and (count := int(samples[start:stop].sum())):
            share = next((share for pattern, share in _SHARES.items() if re.search(pattern, "".join(path))), MATMUL)
            seconds[share] += count / SAMPLES_A_SECOND
    return seconds


def _seconds_of_descendants() -> float:
    own = psutil.Process()
    seconds = own.cpu_times().children_user
    for process in own.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.children_user
    return seconds


@cache
def _best_rate() -> float:
    """FLOPs a second of one core, in the faster of NumPy's and torch's float32 matmul."""
    size = 384
    ones = np.ones((size, size), np.float32)
    matrices: list[Any] = [ones, torch.from_numpy(ones)]
    times = []
    for matrix in matrices * 6:
        started = time.thread_time()
        matrix @ matrix
        times.append(time.thread_time() - started)
    return 2 * size**3 / min(each for each in times if each)
