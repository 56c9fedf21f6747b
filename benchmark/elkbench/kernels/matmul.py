"""A float32 matmul for small matrices inside numba kernels.

A call into BLAS costs more than the product of matrices this small, and BLAS often picks a narrower instruction set
than the CPU has. So one tile is written as LLVM vectors, which keeps its sums in registers.
"""

from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The tile takes three quarters of the vector registers.
TILE_ROWS, TILE_COLUMNS = 6, 64 if binding.get_host_cpu_features().get("avx512f") else 16

_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
kernel = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=_FASTMATH)
parallel_kernel = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=_FASTMATH, parallel=True)


@kernel
def padded(count: int, rows: int, columns: int) -> Floats:
    """`count` matrices of zeros, with rows that start on cache lines and hold whole tiles."""
    columns = -(-columns // TILE_COLUMNS) * TILE_COLUMNS
    flat = np.zeros(count * rows * columns + 16, np.float32)
    start = -np.int64(flat.ctypes.data) // 4 % 16
    return flat[start : start + count * rows * columns].reshape(count, rows, columns)


@kernel
def add_product(out: Floats, a: Floats, b: Floats) -> None:
    """out[:len(a)] += a @ b[:a.shape[1]]. `out` and `b` are `padded`; `a` may have any strides."""
    for column in range(0, out.shape[1], TILE_COLUMNS):
        for row in range(0, len(a), TILE_ROWS):
            _add_tile(out, a, b, row, column)


@kernel
def transpose(source: Floats, target: Floats, rows: int, columns: int) -> None:
    for first in range(0, rows - 7, 8):  # eight rows at once write half a cache line, and not one value of it
        block = source[first : first + 8]
        for column in range(columns):
            for row in range(8):
                target[column, np.uint64(first + row)] = block[row, column]
    for row in range(rows - rows % 8, rows):
        for column in range(columns):
            target[column, row] = source[row, column]


def _code_generator() -> Any:
    """numba's helpers for writing LLVM, which are private to it. None if a release lacks one."""
    needed = ("unpack_tuple", "get_or_insert_function", "get_item_pointer", "alloca_once_value", "for_range")
    try:
        module = import_module("numba.core.cgutils")
    except ImportError:
        return None
    return module if all(hasattr(module, name) for name in needed) else None


cgutils = _code_generator()


@kernel
def _add_plain_tile(out: Floats, a: Floats, b: Floats, row: int, column: int) -> None:
    for i in range(row, min(row + TILE_ROWS, len(a))):
        for k in range(a.shape[1]):
            for j in range(column, column + TILE_COLUMNS):
                out[i, j] += a[i, k] * b[k, j]


def _define_tile(_: Any, out: Any, a: Any, b: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
        arrays = [context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3)]
        rows, depth = cgutils.unpack_tuple(builder, arrays[1].shape)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{TILE_COLUMNS}f32"
        )

        def element(which: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, signature.args[which], arrays[which], index)

        def span(which: int, index: Any) -> Any:
            return builder.bitcast(element(which, index, arguments[4]), vector.as_pointer())

        # A tile that passes the last row repeats it: each copy reads before any writes, so all write the same.
        last = builder.sub(rows, rows.type(1))
        wanted = [builder.add(arguments[3], rows.type(offset)) for offset in range(TILE_ROWS)]
        tile = [builder.select(builder.icmp_signed("<", each, last), each, last) for each in wanted]
        sums = [cgutils.alloca_once_value(builder, builder.load(span(0, each), align=4)) for each in tile]
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), TILE_COLUMNS), None)
        with cgutils.for_range(builder, depth) as loop:
            right = builder.load(span(2, loop.index), align=4)
            for each, total in zip(tile, sums, strict=True):
                left = builder.insert_element(vector(None), builder.load(element(1, each, loop.index)), rows.type(0))
                spread = builder.shuffle_vector(left, left, first_lane)
                builder.store(builder.call(multiply_add, [spread, right, builder.load(total)]), total)
        for each, total in zip(tile, sums, strict=True):
            builder.store(builder.load(total), span(0, each), align=4)

    return numba.void(out, a, b, numba.intp, numba.intp), generate


_add_tile: Any = intrinsic(_define_tile) if cgutils else _add_plain_tile
