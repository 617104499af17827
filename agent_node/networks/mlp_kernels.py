"""The perceptron's passes, each compiled into one call. In numpy each layer would be several.

`weights` is a stack's [seed, weight], with each layer's matrix and then its bias, and `sizes` holds the
number of inputs and of each layer's units. The inputs, [seed, row, feature], are either `dense` or `sparse`,
and the other is empty. `kept` holds each hidden layer's [seed, row, unit] in turn. `spare` is for working in.
A seed takes the same steps in any stack, and so gets the same bits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from agent_node.networks import products, vectors
from agent_node.networks.products import add_outer, add_rows, product, sparse_product, transpose
from agent_node.networks.vectors import matrix_at
from quidpro.arrays import Array, Floats, Ints
from quidpro.compiled import kernel

RELU, ELU = range(2)

# Rows that go through all layers together, so that their units stay in the core's cache.
BLOCK = 120
# The floats in a cache line.
_LINE = 16
# A plain number would turn the arithmetic into float64.
_f = np.float32
# What every pass takes first: from `weights` to `kept`.
_PASS = "f4[:, ::1], i8[::1], i8, f4[::1], f4[:, :, ::1], u1[:, :, ::1], f4[::1]"


def spare_for(weights: Floats, sizes: Ints) -> Floats:
    """Room for a block's hidden units, then for one seed's transposed matrices, and last a row of zeros."""
    spare = aligned(BLOCK * sizes[1:-1].sum() + weights.shape[1] + sizes.max())
    spare.fill(0)
    return spare


def aligned(size: int) -> Floats:
    """As `np.empty`, but from the start of a cache line, so that no vector lies across two."""
    floats = np.empty(size + _LINE, np.float32)
    return floats[-floats.ctypes.data // floats.itemsize % _LINE :][:size]


def _kernel[Kernel: Callable[..., Any]](signature: str) -> Callable[[Kernel], Kernel]:
    return kernel(signature, products, vectors)


@_kernel("f4(f4)")
def elu(x: np.float32) -> np.float32:
    """Numba cannot vectorise `exp`, so a Padé approximant of e^(x/4) is squared twice. Good to 5e-7."""
    low = min(max(x, _f(-16)), _f(0))
    square = low * low
    odd = low * (_f(1 / 4) + square * _f(1 / 2688))
    even = _f(2) + square * (_f(3 / 224) + square * _f(1 / 215040))
    root = (even + odd) / (even - odd)
    root *= root
    # A choice between x and the rest would become a masked store, which is slow.
    return root * root - _f(1) + max(x, _f(0))


@_kernel("void(f4[:, ::1], i8)")
def _activate(y: Floats, activation: int) -> None:
    units = matrix_at(y, 0, 1, y.size)
    for at in range(y.size):
        units[0, at] = elu(units[0, at]) if activation == ELU else units[0, at] * _f(units[0, at] > 0)


@_kernel("void(f4[:, ::1], f4[:, ::1], i8)")
def _through_activation(errors: Floats, outputs: Floats, activation: int) -> None:
    """Turns the gradient of an activation's outputs into that of its inputs."""
    flat, units = matrix_at(errors, 0, 1, errors.size), matrix_at(outputs, 0, 1, errors.size)
    for at in range(errors.size):
        flat[0, at] *= min(units[0, at] + _f(1), _f(1)) if activation == ELU else _f(units[0, at] > 0)


@_kernel("void(u1[:, ::1], i8, f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _affine(sparse: Array, row: int, x: Floats, layer: Floats, y: Floats) -> None:
    """y = x @ matrix + bias. Unless `sparse` is empty, x is its rows from `row` on."""
    if len(sparse):
        sparse_product(sparse, row, layer, y, False)
    else:
        product(x, layer, matrix_at(layer, layer.size - y.shape[1], 1, y.shape[1]), y)


@_kernel(f"void({_PASS}, f4[:, :, ::1])")
def forward(
    weights: Floats,
    sizes: Ints,
    activation: int,
    spare: Floats,
    dense: Floats,
    sparse: Array,
    kept: Floats,
    outputs: Floats,
) -> None:
    """Fills `outputs`, [seed, row, output], and `kept`, unless that is empty."""
    seeds, rows, _ = outputs.shape
    last, hidden = len(sizes) - 2, kept if len(kept) else spare
    for seed in range(seeds):
        for row in range(seed * rows, (seed + 1) * rows, BLOCK):
            count = min(BLOCK, (seed + 1) * rows - row)
            x, unit, weight = matrix_at(dense, row * sizes[0], count, sizes[0]), 0, seed * weights.shape[1]
            for depth in range(last + 1):
                inputs, units = sizes[depth], sizes[depth + 1]
                layer = matrix_at(weights, weight, inputs + 1, units)
                if depth == last:
                    y = matrix_at(outputs, row * units, count, units)
                else:
                    y = matrix_at(
                        hidden, unit * seeds * rows + row * units if len(kept) else unit * count, count, units
                    )
                _affine(matrix_at(sparse, 0, 0 if depth else len(sparse) * rows, inputs), row, x, layer, y)
                if depth < last:
                    _activate(y, activation)
                x, unit, weight = y, unit + units, weight + layer.size


@_kernel(f"void({_PASS}, f4[:, :, ::1], f4[:, ::1], f4[:, :, ::1])")
def backward(
    weights: Floats,
    sizes: Ints,
    activation: int,
    spare: Floats,
    dense: Floats,
    sparse: Array,
    kept: Floats,
    errors: Floats,
    of_weights: Floats,
    of_inputs: Floats,
) -> None:
    """From the outputs' gradient, adds to that `of_weights` and fills that `of_inputs`. One may be empty."""
    seeds, rows, _ = errors.shape
    last, width = len(sizes) - 2, sizes[1:-1].sum()
    for seed in range(seeds):
        for row in range(seed * rows, (seed + 1) * rows, BLOCK):
            count = min(BLOCK, (seed + 1) * rows - row)
            error, unit, weight = (
                matrix_at(errors, row * sizes[-1], count, sizes[-1]),
                width,
                weights.shape[1],
            )
            for depth in range(last, -1, -1):
                inputs, units = sizes[depth], sizes[depth + 1]
                unit, weight = unit - inputs, weight - (inputs + 1) * units
                if depth:
                    x = matrix_at(kept, unit * seeds * rows + row * inputs, count, inputs)
                    passed = matrix_at(spare, unit * count, count, inputs)
                else:
                    x = matrix_at(dense, row * inputs, count, inputs)
                    passed = matrix_at(of_inputs, row * inputs, count, inputs)
                if depth or len(of_inputs):
                    transposed = matrix_at(spare, BLOCK * width + weight, units, inputs)
                    if row == seed * rows:
                        transpose(
                            matrix_at(weights, seed * weights.shape[1] + weight, inputs, units), transposed
                        )
                    product(error, transposed, matrix_at(spare, len(spare) - inputs, 1, inputs), passed)
                if depth:
                    _through_activation(passed, x, activation)
                if len(of_weights):
                    gradient = matrix_at(of_weights, seed * weights.shape[1] + weight, inputs + 1, units)
                    add_rows(error, gradient)
                    if len(sparse) and not depth:
                        sparse_product(matrix_at(sparse, 0, seeds * rows, inputs), row, gradient, error, True)
                    else:
                        add_outer(x, error, gradient)
                error = passed


@_kernel(f"void({_PASS}, f4[:, ::1], f4[:, :, ::1])")
def along(
    weights: Floats,
    sizes: Ints,
    activation: int,
    spare: Floats,
    dense: Floats,
    sparse: Array,
    kept: Floats,
    direction: Floats,
    slopes: Floats,
) -> None:
    """Fills `slopes` with the outputs' derivative as the weights move in a direction: forward mode."""
    seeds, rows, _ = slopes.shape
    last = len(sizes) - 2
    for seed in range(seeds):
        for row in range(seed * rows, (seed + 1) * rows, BLOCK):
            count = min(BLOCK, (seed + 1) * rows - row)
            x = below = matrix_at(dense, row * sizes[0], count, sizes[0])
            unit, weight = 0, seed * weights.shape[1]
            for depth in range(last + 1):
                inputs, units = sizes[depth], sizes[depth + 1]
                change = matrix_at(direction, weight, inputs + 1, units)
                if depth == last:
                    slope = matrix_at(slopes, row * units, count, units)
                else:
                    slope = matrix_at(spare, unit * count, count, units)
                _affine(
                    matrix_at(sparse, 0, 0 if depth else len(sparse) * rows, inputs), row, x, change, slope
                )
                if depth:
                    product(below, matrix_at(weights, weight, inputs, units), slope, slope)
                if depth < last:
                    x = matrix_at(kept, unit * seeds * rows + row * units, count, units)
                    _through_activation(slope, x, activation)
                below, unit, weight = slope, unit + units, weight + change.size
