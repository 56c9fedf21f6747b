"""Attention in prefix trees, on the CPU in float32, without gradients.

A tile of queries visits only its own nodes and their ancestors, so a large tree costs no more a node than a small one.
"""

import threading

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench.kernels.matmul import TILE_COLUMNS, Floats, add_product, kernel, padded, parallel_kernel, transpose

Stops = NDArray[np.int64]

ZERO, ONE, HIDDEN = np.float32(0), np.float32(1), np.float32(-np.inf)
LOG2_E, LN_2 = np.float32(np.log2(np.e)), np.float32(np.log(2))
NEGLIGIBLE = np.float32(-50)  # a log weight; smaller ones would soon be subnormal, and slow
EXPONENT_IN_LOW_BITS = np.float32(2**23 + 127)
TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
ONE_CALLER = threading.Lock()  # without OpenMP, numba ends the process if two threads enter a parallel kernel


def attend(query: Tensor, key: Tensor, value: Tensor, stops: Tensor, scale: float) -> Tensor:
    """[trees, nodes, heads, size] from [trees, heads, nodes, size]; keys and values may have fewer heads.

    `stops` [trees, nodes] are those of `Tree`.
    """
    output, threads = query.new_empty(query.transpose(1, 2).shape), torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(threads)  # numba may share torch's OpenMP, and starts it with every core
    queries, keys, values = (each.contiguous().numpy() for each in (query, key, value))
    with ONE_CALLER:
        _all_tiles(queries, keys, values, stops.contiguous().numpy(), np.float32(scale), output.numpy())
    return output


@parallel_kernel
def _all_tiles(query: Floats, key: Floats, value: Floats, stops: Stops, scale: np.float32, output: Floats) -> None:
    trees, heads, nodes, _ = query.shape
    tiles = -(-nodes // TILE_COLUMNS)
    for unsigned in numba.prange(trees * heads * tiles):
        job = np.int64(unsigned)
        tree, head, start = job // tiles // heads, job // tiles % heads, job % tiles * TILE_COLUMNS
        shared, own = head * key.shape[1] // heads, query[tree, head][start : start + TILE_COLUMNS]
        _mix(own, key[tree, shared], value[tree, shared], stops[tree], start, scale, output[tree], head)


@kernel
def _mix(
    own: Floats, key: Floats, value: Floats, stops: Stops, start: int, scale: np.float32, output: Floats, head: int
) -> None:
    """For the queries `own`, from node `start` on. Each has a column of scores, so a softmax sums across no vector."""
    count, size = own.shape
    seen = [node for node in range(start + count) if node >= start or stops[node] > start]
    keys, values = np.empty((len(seen), size), np.float32), padded(1, len(seen), size)[0]
    scores, queries, mixed = padded(1, len(seen), count)[0], padded(1, size, count)[0], padded(1, count, size)[0]
    for row, node in enumerate(seen):
        _copy_row(key, np.uint64(node), keys, np.uint64(row))
        _copy_row(value, np.uint64(node), values, np.uint64(row))
        first, stop = np.int32(node - start), np.int32(max(stops[node], node + 1) - start)
        if first > 0 or stop < count:
            for column in range(scores.shape[1]):
                scores[row, column] = ZERO if (first <= np.int32(column)) & (np.int32(column) < stop) else HIDDEN
    transpose(own, queries, count, size)
    add_product(scores, keys, queries)
    totals = _exponentiate(scores, scale)
    add_product(mixed, scores.T[:count], values)
    for column in range(count):
        share = ONE / totals[column]
        for feature in range(size):
            output[np.uint64(start + column), np.uint64(head), feature] = mixed[column, feature] * share


@kernel
def _copy_row(source: Floats, node: np.uint64, target: Floats, row: np.uint64) -> None:
    for feature in range(source.shape[1]):
        target[row, feature] = source[node, feature]


@kernel
def _exponentiate(scores: Floats, scale: np.float32) -> Floats:
    """Turn each column into the numerators of its softmax. Returns their sums."""
    top, total = np.full(scores.shape[1], HIDDEN), np.zeros(scores.shape[1], np.float32)
    for row in range(len(scores)):
        for column in range(len(top)):
            top[column] = max(top[column], scores[row, column])
    for row in range(len(scores)):
        for column in range(len(top)):
            weight = _exp((scores[row, column] - top[column]) * scale)
            scores[row, column] = weight
            total[column] += weight
    return total


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x ≤ 0, as a power of two times a series: numba does not vectorise exp. The error is under 3e-7."""
    whole = np.rint(x * LOG2_E)
    rest, series = x - whole * LN_2, ZERO
    for coefficient in TAYLOR:
        series = series * rest + coefficient
    power = np.int32(np.float32(whole + EXPONENT_IN_LOW_BITS).view(np.int32) << 23).view(np.float32)
    return ZERO if x < NEGLIGIBLE else series * power
