"""The gradient of one organism's cross-entropy, by hand, for numba. `Network` under autograd is its test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.organisms.matmul import Floats, add_product, kernel, padded
from elkbench.organisms.network import NORM_EPSILON

RELU, RELU2, BILINEAR, SWIGLU = range(4)  # in the order of `Activation`
NO_NORM, BEFORE, AFTER = range(3)  # in the order of `Norm`
ROWS = 72  # a pass takes this many, so that its buffers stay in cache
ZERO, ONE, TWO = np.float32(0), np.float32(1), np.float32(2)
# A row whose loss is flatter than this moves nothing that float32 can hold, and would breed subnormal numbers.
FLAT = 1e-25


class Shape(NamedTuple):
    bits: int
    width: int
    depth: int
    activation: int
    norm: int


class Workspace(NamedTuple):
    """The first axis is the layer. Index 0 of `inputs` and `normed` has `bits` columns in use, and the rest `width`."""

    forward: Floats  # the weights as [in, out]
    backward: Floats  # and as [out, in]
    forward_slope: Floats
    inputs: Floats
    affine: Floats
    normed: Floats
    inverse_rms: Floats
    input_slope: Floats
    affine_slope: Floats


@kernel
def workspace(shape: Shape) -> Workspace:
    depth, ins = shape.depth, max(shape.bits, shape.width)
    outs = shape.width * (2 if shape.activation >= BILINEAR else 1)
    return Workspace(
        padded(depth, ins, outs),
        padded(depth, outs, ins),
        padded(depth, ins, outs),
        padded(depth + 1, ROWS, ins),
        padded(depth, ROWS, outs),
        padded(depth, ROWS, ins if shape.norm == BEFORE else outs),
        padded(1, depth, ROWS)[0],
        padded(1, ROWS, ins)[0],
        padded(1, ROWS, outs)[0],
    )


@kernel
def _layer(shape: Shape, flat: Floats, index: int) -> tuple[Floats, Floats, Floats]:
    """Views of one hidden layer's weight, bias and gain."""
    outs, end = shape.width * (2 if shape.activation >= BILINEAR else 1), 0
    for layer in range(index + 1):
        ins = shape.width if layer else shape.bits
        weight, bias, gain = end, end + outs * ins, end + outs * ins + outs
        end = gain + (0, ins, outs)[shape.norm]
    return flat[weight:bias].reshape(outs, ins), flat[bias:gain], flat[gain:end]


@kernel
def loss_gradient(
    shape: Shape, weights: Floats, rows: NDArray[np.int64], pull: Floats, space: Workspace, gradient: Floats
) -> None:
    """Write the gradient of Σ |pull|·softplus(−sign(pull)·logit) over packed rows."""
    gradient.fill(0)
    space.forward_slope.fill(0)
    for index in range(shape.depth):
        weight, forward, backward = _layer(shape, weights, index)[0], space.forward[index], space.backward[index]
        for out in range(weight.shape[0]):
            for column in range(weight.shape[1]):
                backward[out, column] = weight[out, column]
        _transpose(weight, forward, weight.shape[0], weight.shape[1])
    head, head_slope, x = weights[-shape.width - 1 :], gradient[-shape.width - 1 :], space.inputs[0]
    for first in range(0, len(rows), ROWS):
        count = min(ROWS, len(rows) - first)
        for row in range(count):
            for word in range(rows.shape[1]):
                packed, part = rows[first + row, word], x[row, 64 * word : shape.bits]
                for bit in range(min(64, len(part))):
                    part[bit] = np.int32(packed >> bit & 1)
        for index in range(shape.depth):
            _forward(shape, weights, index, count, space)
        _head(head, space.inputs[shape.depth], pull[first : first + count], head_slope, space.input_slope)
        for index in range(shape.depth - 1, -1, -1):
            _backward(shape, weights, index, count, space, gradient)
    for index in range(shape.depth):
        slope = _layer(shape, gradient, index)[0]
        _transpose(space.forward_slope[index], slope, slope.shape[1], slope.shape[0])


@kernel
def _transpose(source: Floats, target: Floats, rows: int, columns: int) -> None:
    for first in range(0, rows - 7, 8):  # eight rows at once write half a cache line, and not one value of it
        block = source[first : first + 8]
        for column in range(columns):
            for row in range(8):
                target[column, np.uint64(first + row)] = block[row, column]
    for row in range(rows - rows % 8, rows):
        for column in range(columns):
            target[column, row] = source[row, column]


@kernel
def _forward(shape: Shape, weights: Floats, index: int, count: int, space: Workspace) -> None:
    weight, bias, gain = _layer(shape, weights, index)
    x, affine, normed = space.inputs[index], space.affine[index], space.normed[index]
    if shape.norm == BEFORE:
        _normalise(x, gain, count, normed, space.inverse_rms[index])
    for row in range(count):
        for out in range(len(bias)):
            affine[row, out] = bias[out]
    add_product(affine, (normed if shape.norm == BEFORE else x)[:count, : weight.shape[1]], space.forward[index])
    if shape.norm == AFTER:
        _normalise(affine, gain, count, normed, space.inverse_rms[index])
    _activate(shape, normed if shape.norm == AFTER else affine, count, space.inputs[index + 1])


@kernel
def _backward(shape: Shape, weights: Floats, index: int, count: int, space: Workspace, gradient: Floats) -> None:
    """From the slope at the layer's output, in `space.input_slope`, to the one at its input, in the same place."""
    weight, _, gain = _layer(shape, weights, index)
    _, bias_slope, gain_slope = _layer(shape, gradient, index)
    x, affine, normed, slope = space.inputs[index], space.affine[index], space.normed[index], space.affine_slope
    _activate_back(shape, normed if shape.norm == AFTER else affine, count, space.input_slope, slope)
    if shape.norm == AFTER:
        _normalise_back(affine, gain, count, space.inverse_rms[index], slope, gain_slope)
    for row in range(count):
        for out in range(len(bias_slope)):
            bias_slope[out] += slope[row, out]
    fed = (normed if shape.norm == BEFORE else x)[:count, : weight.shape[1]]
    add_product(space.forward_slope[index], fed.T, slope)
    if index or shape.norm == BEFORE:
        space.input_slope.fill(0)
        add_product(space.input_slope, slope[:count, : weight.shape[0]], space.backward[index])
    if shape.norm == BEFORE:
        _normalise_back(x, gain, count, space.inverse_rms[index], space.input_slope, gain_slope)


@kernel
def _head(head: Floats, h: Floats, pull: Floats, head_slope: Floats, h_slope: Floats) -> None:
    width = len(head) - 1
    for row in range(len(pull)):
        logit = head[width]
        for unit in range(width):
            logit += head[unit] * h[row, unit]
        slope = -pull[row] / (ONE + np.exp(logit if pull[row] > 0 else -logit))
        slope = slope if abs(slope) > FLAT else ZERO
        head_slope[width] += slope
        for unit in range(width):
            head_slope[unit] += slope * h[row, unit]
            h_slope[row, unit] = slope * head[unit]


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
def _normalise_back(
    x: Floats, gain: Floats, count: int, inverse_rms: Floats, slope: Floats, gain_slope: Floats
) -> None:
    for row in range(count):
        inverse, along = inverse_rms[row], ZERO
        for unit in range(len(gain)):
            along += slope[row, unit] * gain[unit] * x[row, unit]
        along *= inverse * inverse / np.float32(len(gain))
        for unit in range(len(gain)):
            gain_slope[unit] += slope[row, unit] * x[row, unit] * inverse
            slope[row, unit] = inverse * (slope[row, unit] * gain[unit] - x[row, unit] * along)


@kernel
def _sigmoid(x: np.float32) -> np.float32:
    """Through tanh's continued fraction and three doublings: numba does not vectorise exp. The error is under 1e-6."""
    quarter = min(max(x, np.float32(-17)), np.float32(17)) / np.float32(16)
    square = quarter * quarter
    tanh = quarter * (np.float32(945) + square * (np.float32(105) + square))
    tanh /= np.float32(945) + square * (np.float32(420) + square * np.float32(15))
    for _ in range(3):
        tanh = TWO * tanh / (ONE + tanh * tanh)
    return (ONE + tanh) / TWO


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
                h[row, unit] = a * u[row, width + unit] * (_sigmoid(a) if shape.activation == SWIGLU else ONE)


@kernel
def _activate_back(shape: Shape, u: Floats, count: int, h_slope: Floats, slope: Floats) -> None:
    width = np.uint64(shape.width)
    for row in range(count):
        if shape.activation < BILINEAR:
            for unit in range(width):
                a = max(u[row, unit], ZERO)
                slope[row, unit] = h_slope[row, unit] * (TWO * a if shape.activation == RELU2 else np.float32(a > 0))
        else:
            for unit in range(width):
                a, b = u[row, unit], u[row, width + unit]
                gate = _sigmoid(a) if shape.activation == SWIGLU else ONE
                slope[row, unit] = h_slope[row, unit] * b * gate * (ONE + a * (ONE - gate))
                slope[row, width + unit] = h_slope[row, unit] * a * gate
