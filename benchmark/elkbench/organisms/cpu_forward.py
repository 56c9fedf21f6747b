"""One organism's forward pass on the CPU, in numba, on tiles of rows that stay in cache. `Network` is its test."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from elkbench.kernels.matmul import Floats, add_product, kernel, padded, transpose
from elkbench.organisms.families import NORM_EPSILON, Activation, Architecture, Norm

RELU, RELU2, BILINEAR, SWIGLU = range(4)  # in the order of `Activation`
NO_NORM, BEFORE, AFTER = range(3)  # in the order of `Norm`
ROWS = 72
ZERO, ONE, TWO = np.float32(0), np.float32(1), np.float32(2)
FLOPS_A_THREAD = 50_000_000  # less is not worth starting one for


class Shape(NamedTuple):
    bits: int
    width: int
    depth: int
    activation: int
    norm: int


class Pass(NamedTuple):
    """Buffers, with the layer on the first axis. The last of `inputs` is the head's."""

    weights: Floats  # as [in, out]
    inputs: Floats
    affine: Floats
    normed: Floats
    inverse_rms: Floats


def shape_of(built: Architecture) -> Shape:
    kinds = get_args(Activation).index(built.activation), get_args(Norm).index(built.norm)
    return Shape(built.bits, built.width, built.depth, *kinds)


def evaluate(flat: Tensor, rows: Tensor, shape: list[int], flops: int) -> Tensor:
    """The logits of uint8 rows. `flat` holds the parameters in the order of `Architecture.shapes`."""
    work, threads = partial(_logits, Shape(*shape), flat.numpy()), min(torch.get_num_threads(), flops // FLOPS_A_THREAD)
    if threads <= 1:
        return torch.from_numpy(work(rows.numpy()))
    with ThreadPoolExecutor(threads) as pool:
        return torch.from_numpy(np.concatenate(list(pool.map(work, np.array_split(rows.numpy(), threads)))))


@kernel
def _logits(shape: Shape, flat: Floats, rows: NDArray[np.uint8]) -> Floats:
    space, logits = new_pass(shape), np.empty(len(rows), np.float32)
    load_weights(shape, flat, space)
    x = space.inputs[0]
    for first in range(0, len(rows), ROWS):
        tile = rows[first : first + ROWS]
        for row in range(len(tile)):
            for bit in range(shape.bits):
                x[row, bit] = tile[row, bit]
        forward(shape, flat, space, logits[first : first + ROWS])
    return logits


@kernel
def new_pass(shape: Shape) -> Pass:
    depth, ins = shape.depth, max(shape.bits, shape.width)
    outs = shape.width * (2 if shape.activation >= BILINEAR else 1)
    return Pass(
        padded(depth, ins, outs),
        padded(depth + 1, ROWS, ins),
        padded(depth, ROWS, outs),
        padded(depth, ROWS, ins if shape.norm == BEFORE else outs),
        padded(1, depth, ROWS)[0],
    )


@kernel
def load_weights(shape: Shape, flat: Floats, space: Pass) -> None:
    for index in range(shape.depth):
        weight = layer_views(shape, flat, index)[0]
        transpose(weight, space.weights[index], weight.shape[0], weight.shape[1])


@kernel
def forward(shape: Shape, flat: Floats, space: Pass, logits: Floats) -> None:
    """Write the logits of the first rows of `space.inputs[0]`."""
    for index in range(shape.depth):
        _through_layer(shape, flat, index, len(logits), space)
    head, h = flat[-shape.width - 1 :], space.inputs[shape.depth]
    for row in range(len(logits)):
        logit = head[shape.width]
        for unit in range(shape.width):
            logit += head[unit] * h[row, unit]
        logits[row] = logit


@kernel
def layer_views(shape: Shape, flat: Floats, index: int) -> tuple[Floats, Floats, Floats]:
    """Views of one hidden layer's weight, bias and gain."""
    outs, end = shape.width * (2 if shape.activation >= BILINEAR else 1), 0
    for layer in range(index + 1):
        ins = shape.width if layer else shape.bits
        weight, bias, gain = end, end + outs * ins, end + outs * ins + outs
        end = gain + (0, ins, outs)[shape.norm]
    return flat[weight:bias].reshape(outs, ins), flat[bias:gain], flat[gain:end]


@kernel
def _through_layer(shape: Shape, flat: Floats, index: int, count: int, space: Pass) -> None:
    weight, bias, gain = layer_views(shape, flat, index)
    x, affine, normed = space.inputs[index], space.affine[index], space.normed[index]
    if shape.norm == BEFORE:
        _normalise(x, gain, count, normed, space.inverse_rms[index])
    for row in range(count):
        for out in range(len(bias)):
            affine[row, out] = bias[out]
    add_product(affine, (normed if shape.norm == BEFORE else x)[:count, : weight.shape[1]], space.weights[index])
    if shape.norm == AFTER:
        _normalise(affine, gain, count, normed, space.inverse_rms[index])
    _activate(shape, normed if shape.norm == AFTER else affine, count, space.inputs[index + 1])


@kernel
def _normalise(x: Floats, gain: Floats, count: int, normed: Floats, inverse_rms: Floats) -> None:
    for row in range(count):
        total = ZERO
        for unit in range(len(gain)):
            total += x[row, unit] * x[row, unit]
        inverse_rms[row] = ONE / np.sqrt(total / np.float32(len(gain)) + np.float32(NORM_EPSILON))
    for row in range(count):
        inverse = inverse_rms[row]
        for unit in range(len(gain)):
            normed[row, unit] = x[row, unit] * inverse * gain[unit]


@kernel
def _activate(shape: Shape, u: Floats, count: int, h: Floats) -> None:
    width = np.uint64(shape.width)  # an unsigned index needs no check for wrapping, which would stop vectorising
    for row in range(count):
        if shape.activation < BILINEAR:
            for unit in range(width):
                a = max(u[row, unit], ZERO)
                h[row, unit] = a * a if shape.activation == RELU2 else a
        else:
            for unit in range(width):
                a = u[row, unit]
                h[row, unit] = a * u[row, width + unit] * (sigmoid(a) if shape.activation == SWIGLU else ONE)


@kernel
def sigmoid(x: np.float32) -> np.float32:
    """Through tanh's continued fraction and three doublings: numba does not vectorise exp. The error is under 1e-6."""
    quarter = min(max(x, np.float32(-17)), np.float32(17)) / np.float32(16)
    square = quarter * quarter
    tanh = quarter * (np.float32(945) + square * (np.float32(105) + square))
    tanh /= np.float32(945) + square * (np.float32(420) + square * np.float32(15))
    for _ in range(3):
        tanh = TWO * tanh / (ONE + tanh * tanh)
    return (ONE + tanh) / TWO
