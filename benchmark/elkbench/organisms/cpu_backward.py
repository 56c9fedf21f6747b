"""The gradient of one organism's cross-entropy, by hand, in numba. `Network` under autograd is its test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from elkbench.kernels.matmul import Floats, add_product, kernel, padded, transpose
from elkbench.organisms.cpu_forward import (
    AFTER,
    BEFORE,
    BILINEAR,
    ONE,
    RELU2,
    ROWS,
    SWIGLU,
    TWO,
    ZERO,
    Pass,
    Shape,
    forward,
    layer_views,
    load_weights,
    new_pass,
    sigmoid,
)

# A row whose loss is flatter than this moves nothing that float32 can hold, and would breed subnormal numbers.
FLAT = 1e-25


class Workspace(NamedTuple):
    forth: Pass
    weights: Floats  # each layer's, as [out, in]
    weight_slope: Floats  # as [in, out]
    input_slope: Floats
    affine_slope: Floats


@kernel
def workspace(shape: Shape) -> Workspace:
    forth = new_pass(shape)
    depth, ins, outs = forth.weights.shape
    slopes = padded(depth, ins, outs), padded(1, ROWS, ins)[0], padded(1, ROWS, outs)[0]
    return Workspace(forth, padded(depth, outs, ins), *slopes)


@kernel
def loss_gradient(
    shape: Shape, flat: Floats, rows: NDArray[np.int64], pull: Floats, space: Workspace, gradient: Floats
) -> None:
    """Write the gradient of Σ |pull|·softplus(−sign(pull)·logit) over packed rows."""
    gradient.fill(0)
    space.weight_slope.fill(0)
    load_weights(shape, flat, space.forth)
    for index in range(shape.depth):
        weight, copy = layer_views(shape, flat, index)[0], space.weights[index]
        for out in range(weight.shape[0]):
            for column in range(weight.shape[1]):
                copy[out, column] = weight[out, column]
    head, head_slope = flat[-shape.width - 1 :], gradient[-shape.width - 1 :]
    x, h, logits = space.forth.inputs[0], space.forth.inputs[shape.depth], np.empty(ROWS, np.float32)
    for first in range(0, len(rows), ROWS):
        count = min(ROWS, len(rows) - first)
        for row in range(count):
            for word in range(rows.shape[1]):
                packed, part = rows[first + row, word], x[row, 64 * word : shape.bits]
                for bit in range(min(64, len(part))):
                    part[bit] = np.int32(packed >> bit & 1)
        forward(shape, flat, space.forth, logits[:count])
        _head_back(head, h, logits, pull[first : first + count], head_slope, space.input_slope)
        for index in range(shape.depth - 1, -1, -1):
            _layer_back(shape, flat, index, count, space, gradient)
    for index in range(shape.depth):
        slope = layer_views(shape, gradient, index)[0]
        transpose(space.weight_slope[index], slope, slope.shape[1], slope.shape[0])


@kernel
def _head_back(head: Floats, h: Floats, logits: Floats, pull: Floats, head_slope: Floats, h_slope: Floats) -> None:
    width = len(head) - 1
    for row in range(len(pull)):
        slope = -pull[row] / (ONE + np.exp(logits[row] if pull[row] > 0 else -logits[row]))
        slope = slope if abs(slope) > FLAT else ZERO
        head_slope[width] += slope
        for unit in range(width):
            head_slope[unit] += slope * h[row, unit]
            h_slope[row, unit] = slope * head[unit]


@kernel
def _layer_back(shape: Shape, flat: Floats, index: int, count: int, space: Workspace, gradient: Floats) -> None:
    """From the slope at the layer's output, in `space.input_slope`, to the one at its input, in the same place."""
    weight, _, gain = layer_views(shape, flat, index)
    _, bias_slope, gain_slope = layer_views(shape, gradient, index)
    forth, slope = space.forth, space.affine_slope
    x, affine, normed = forth.inputs[index], forth.affine[index], forth.normed[index]
    _activate_back(shape, normed if shape.norm == AFTER else affine, count, space.input_slope, slope)
    if shape.norm == AFTER:
        _normalise_back(affine, gain, count, forth.inverse_rms[index], slope, gain_slope)
    for row in range(count):
        for out in range(len(bias_slope)):
            bias_slope[out] += slope[row, out]
    fed = (normed if shape.norm == BEFORE else x)[:count, : weight.shape[1]]
    add_product(space.weight_slope[index], fed.T, slope)
    if index or shape.norm == BEFORE:
        space.input_slope.fill(0)
        add_product(space.input_slope, slope[:count, : weight.shape[0]], space.weights[index])
    if shape.norm == BEFORE:
        _normalise_back(x, gain, count, forth.inverse_rms[index], space.input_slope, gain_slope)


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
                gate = sigmoid(a) if shape.activation == SWIGLU else ONE
                slope[row, unit] = h_slope[row, unit] * b * gate * (ONE + a * (ONE - gate))
                slope[row, width + unit] = h_slope[row, unit] * a * gate
