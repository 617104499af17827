"""Matrix products for the networks' kernels. Each sum takes its terms in order, in vectors of any width."""

import numba
import numpy as np

# Numba's `dot` would else load it in every worker.
import scipy.linalg.cython_blas  # noqa: F401

from agent_node.networks import vectors
from agent_node.networks.vectors import BYTES, load, multiply_add, nonzero_bits, store, trailing_zeros
from quidpro.arrays import Array, Floats
from quidpro.compiled import kernel

# BLAS first copies the matrices to suit the cache, which pays only from about so many multiplications on.
_LARGE = 2**21
# The usual width of a vector. Five of them, and one more to multiply by, fit the registers of AVX2.
_LANES = 16
# Compiled into each call, where the number of lanes is then a constant.
_inline = numba.njit(inline="always")


@_inline
def _dense(x: Floats, matrix: Floats, base: Floats, y: Floats, lanes: int) -> None:
    """Sums five rows at a time. Where fewer are left, the last stands in for the rest."""
    last, last_base = len(x) - 1, len(base) - 1
    for at in range(0, matrix.shape[1], lanes):
        for a in range(0, len(x), 5):
            b, c, d, e = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last)
            sum_a = load(base, min(a, last_base), at, lanes)
            sum_b = load(base, min(b, last_base), at, lanes)
            sum_c = load(base, min(c, last_base), at, lanes)
            sum_d = load(base, min(d, last_base), at, lanes)
            sum_e = load(base, min(e, last_base), at, lanes)
            for term in range(x.shape[1]):
                row = load(matrix, term, at, lanes)
                sum_a = multiply_add(x[a, term], row, sum_a)
                sum_b = multiply_add(x[b, term], row, sum_b)
                sum_c = multiply_add(x[c, term], row, sum_c)
                sum_d = multiply_add(x[d, term], row, sum_d)
                sum_e = multiply_add(x[e, term], row, sum_e)
            for place, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d), (e, sum_e)):
                store(y, place, at, total)


@kernel("void(f4[:, :], f4[:, ::1], f4[:, ::1], f4[:, ::1])", vectors)
def product(x: Floats, matrix: Floats, base: Floats, y: Floats) -> None:
    """y = base + x @ matrix. `base` has one row for all, or is as large as y and may be y."""
    if x.size * y.shape[1] >= _LARGE:
        terms = np.dot(np.ascontiguousarray(x), matrix[: x.shape[1]])
        for row in range(len(x)):
            for at in range(0, y.shape[1], _LANES):
                start = load(base, min(row, len(base) - 1), at, _LANES)
                store(y, row, at, multiply_add(1, load(terms, row, at, _LANES), start))
    elif y.shape[1] <= 8:
        _dense(x, matrix, base, y, 8)
    else:
        _dense(x, matrix, base, y, _LANES)


@_inline
def _sparse(inputs: Array, first_row: int, layer: Floats, y: Floats, back: bool, lanes: int) -> None:
    """A vector of y stays in registers while its row of x is read."""
    features = inputs.shape[1]
    for at in range(0, y.shape[1], lanes):
        for row in range(len(y)):
            units = load(y, row, at, lanes) if back else load(layer, features, at, lanes)
            for first in range(0, features, BYTES):
                within_row = (2 << min(features - first, BYTES) - 1) - 1
                bits = nonzero_bits(inputs, first_row + row, first) & within_row
                while bits:
                    feature, bits = first + trailing_zeros(bits), bits & bits - 1
                    value = np.float32(inputs[np.uint64(first_row + row), np.uint64(feature)])
                    if back:
                        store(layer, feature, at, multiply_add(value, units, load(layer, feature, at, lanes)))
                    else:
                        units = multiply_add(value, load(layer, feature, at, lanes), units)
            if not back:
                store(y, row, at, units)


@kernel("void(u1[:, ::1], i8, f4[:, ::1], f4[:, ::1], b1)", vectors)
def sparse_product(inputs: Array, first_row: int, layer: Floats, y: Floats, back: bool) -> None:
    """y = bias + x @ matrix or, going `back`, matrix += xᵀ @ y, where x is mostly zeros.

    x is `inputs[first_row:]`, and a layer is a matrix with the bias as its last row.
    """
    if y.shape[1] > 32:
        _sparse(inputs, first_row, layer, y, back, 64)
    elif y.shape[1] > 16:
        _sparse(inputs, first_row, layer, y, back, 32)
    else:
        _sparse(inputs, first_row, layer, y, back, 16)


@kernel("void(f4[:, ::1], f4[:, ::1])", vectors)
def add_rows(rows: Floats, layer: Floats) -> None:
    """Adds the sum of the rows to a layer's bias."""
    for at in range(0, rows.shape[1], _LANES):
        total = load(layer, len(layer) - 1, at, _LANES)
        for row in range(len(rows)):
            total = multiply_add(np.float32(1), load(rows, row, at, _LANES), total)
        store(layer, len(layer) - 1, at, total)


@kernel("void(f4[:, ::1], f4[:, ::1])")
def transpose(matrix: Floats, transposed: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            transposed[column, row] = matrix[row, column]


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])", vectors)
def add_outer(x: Floats, errors: Floats, layer: Floats) -> None:
    """matrix += xᵀ @ errors. A narrow matrix is turned on its side, so that its rows fill the vectors."""
    if errors.shape[1] < _LANES <= x.shape[1]:
        turned = np.empty((errors.shape[1], x.shape[1]), np.float32)
        transpose(layer[:-1], turned)
        product(errors.T, x, turned, turned)
        transpose(turned, layer)
    else:
        product(x.T, errors, layer, layer)
