"""Matrix products for the perceptron's kernels."""

import numpy as np

# Numba's `dot` would else load it in every worker.
import scipy.linalg.cython_blas  # noqa: F401

from agent_node.networks import vectors
from agent_node.networks.vectors import BYTES, LANES, load, multiply_add, nonzero_bits, store, trailing_zeros
from quidpro.arrays import Array, Floats
from quidpro.compiled import kernel

# BLAS first copies the matrices to suit the cache, which pays only from about so many multiplications on.
_LARGE = 2**21


@kernel("void(f4[:, :], f4[:, ::1], f4[:, ::1], f4[:, ::1])", vectors)
def product(x: Floats, matrix: Floats, base: Floats, y: Floats) -> None:
    """y = base + x @ matrix. `base` has one row for all, or is as large as y and may be y.

    The sums of five rows fill the registers of AVX2. Where fewer are left, the last stands in for the rest.
    """
    last, last_base = len(x) - 1, len(base) - 1
    if x.size * y.shape[1] >= _LARGE:
        terms = np.dot(np.ascontiguousarray(x), matrix[: x.shape[1]])
        for a in range(len(x)):
            for at in range(0, y.shape[1], LANES):
                store(y, a, at, multiply_add(1, load(terms, a, at), load(base, min(a, last_base), at)))
        return
    for at in range(0, matrix.shape[1], LANES):
        for a in range(0, len(x), 5):
            b, c, d, e = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last)
            sum_a, sum_b = load(base, min(a, last_base), at), load(base, min(b, last_base), at)
            sum_c, sum_d = load(base, min(c, last_base), at), load(base, min(d, last_base), at)
            sum_e = load(base, min(e, last_base), at)
            for term in range(x.shape[1]):
                row = load(matrix, term, at)
                sum_a = multiply_add(x[a, term], row, sum_a)
                sum_b = multiply_add(x[b, term], row, sum_b)
                sum_c = multiply_add(x[c, term], row, sum_c)
                sum_d = multiply_add(x[d, term], row, sum_d)
                sum_e = multiply_add(x[e, term], row, sum_e)
            for place, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d), (e, sum_e)):
                store(y, place, at, total)


@kernel("void(u1[:, ::1], i8, f4[:, ::1], f4[:, ::1], b1)", vectors)
def sparse_product(inputs: Array, first_row: int, layer: Floats, y: Floats, back: bool) -> None:
    """y = bias + x @ matrix or, going `back`, matrix += xᵀ @ y, where x is mostly zeros.

    x is `inputs[first_row:]`, and a layer is a matrix with the bias as its last row.
    """
    features, units = inputs.shape[1], y.shape[1]
    for row in range(len(y)):
        if not back:
            for at in range(0, units, LANES):
                store(y, row, at, load(layer, features, at))
        for first in range(0, features, BYTES):
            within_row = (2 << min(features - first, BYTES) - 1) - 1
            bits = nonzero_bits(inputs, first_row + row, first) & within_row
            while bits:
                feature, bits = first + trailing_zeros(bits), bits & bits - 1
                value = np.float32(inputs[np.uint64(first_row + row), np.uint64(feature)])
                if back:
                    for at in range(0, units, LANES):
                        store(
                            layer,
                            feature,
                            at,
                            multiply_add(value, load(y, row, at), load(layer, feature, at)),
                        )
                else:
                    for at in range(0, units, LANES):
                        store(y, row, at, multiply_add(value, load(layer, feature, at), load(y, row, at)))


@kernel("void(f4[:, ::1], f4[:, ::1])", vectors)
def add_rows(rows: Floats, layer: Floats) -> None:
    """Adds the sum of the rows to a layer's bias."""
    for at in range(0, rows.shape[1], LANES):
        total = load(layer, len(layer) - 1, at)
        for row in range(len(rows)):
            total = multiply_add(np.float32(1), load(rows, row, at), total)
        store(layer, len(layer) - 1, at, total)


@kernel("void(f4[:, ::1], f4[:, ::1])")
def transpose(matrix: Floats, transposed: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            transposed[column, row] = matrix[row, column]
