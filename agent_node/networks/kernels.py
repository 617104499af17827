"""The perceptron's passes, each compiled by numba into one call. In numpy each layer would be several.

`weights` is a stack's [seed, weight], with each layer's matrix and then its bias, and `sizes` holds the
number of inputs and of each layer's units. A seed takes the same steps in any stack, and so gets the same
bits. Numba renews its cache when this file changes, and only then: what a kernel calls belongs here.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

# Numba's `dot` would else load it in every worker.
import scipy.linalg.cython_blas  # noqa: F401

from quidpro.arrays import Array, Floats, Ints

LINEAR, RELU, ELU = range(3)

# Rows that go through all layers together, so that their units stay in the core's cache.
_BLOCK = 128
# A plain number would turn the arithmetic into float64.
_f = np.float32
_EDITION = zlib.crc32(Path(__file__).read_bytes())


def _kernel[Kernel: Callable[..., Any]](signature: str) -> Callable[[Kernel], Kernel]:
    """With a signature, a kernel is ready once imported, and so before workers are forked."""

    def compile_now(function: Kernel) -> Kernel:
        # This names the cache's files. Numba writes the index first, which could else point at older code.
        function.__qualname__ += f"_{_EDITION:x}"
        jit: Any = functools.partial(numba.njit, signature, error_model="numpy", fastmath={"contract"})
        try:
            return cast(Kernel, jit(cache=True)(function))
        except Exception:
            # The cache is damaged, or no folder can take it. A fault in the kernel itself is raised again.
            return cast(Kernel, jit()(function))

    return compile_now


@_kernel("f4(f4)")
def _elu(x: np.float32) -> np.float32:
    """Numba cannot vectorise `exp`, so a Padé approximant of e^(x/4) is squared twice. Good to 5e-7."""
    low = max(x, _f(-16))
    square = low * low
    odd = low * (_f(1 / 4) + square * _f(1 / 2688))
    even = _f(2) + square * (_f(3 / 224) + square * _f(1 / 215040))
    root = (even + odd) / (even - odd)
    root *= root
    return root * root - _f(1) if x < 0 else x


@_kernel("void(f4[:, ::1], f4[::1], i8)")
def _activate(x: Floats, bias: Floats, activation: int) -> None:
    for row in range(x.shape[0]):
        for unit in range(x.shape[1]):
            x[row, unit] += bias[unit]
    flat = x.ravel()
    if activation == ELU:
        for at in range(len(flat)):
            flat[at] = _elu(flat[at])
    elif activation == RELU:
        for at in range(len(flat)):
            flat[at] = _f(0) if flat[at] < 0 else flat[at]


@_kernel("void(f4[::1], f4[::1], i8)")
def _through_activation(errors: Floats, outputs: Floats, activation: int) -> None:
    """Turns the gradient of an activation's outputs into that of its inputs."""
    for at in range(len(errors)):
        errors[at] *= min(outputs[at] + _f(1), _f(1)) if activation == ELU else _f(outputs[at] > 0)


@_kernel("Tuple((f4[::1], i8[::1]))(u1[::1])")
def find_entries(flat: Array) -> tuple[Floats, Ints]:
    """The bytes that are not zero, and their places."""
    words = flat[: len(flat) // 8 * 8].view(np.uint64)
    # A branch would be mispredicted at every entry, so zeros are written too, and then overwritten.
    filled, count = np.empty(len(words) + 1, np.uint64), np.uint64(0)
    for word in range(len(words)):
        filled[count] = word
        count += np.uint64(words[word] != 0)
    places, found = np.empty(8 * (np.int64(count) + 1), np.int64), np.uint64(0)
    for word in filled[:count]:
        for offset in range(8):
            places[found] = place = np.uint64(8) * word + np.uint64(offset)
            found += np.uint64(flat[place] != 0)
    for place in range(8 * len(words), len(flat)):
        places[found] = place
        found += np.uint64(flat[place] != 0)
    values = np.empty(np.int64(found), np.float32)
    for entry in range(len(values)):
        values[entry] = flat[places[entry]]
    return values, places[:found]


@_kernel("i8(f4[::1], i8[::1], i8, i8, f4[:, ::1], f4[:, ::1], b1)")
def _sparse_product(
    values: Floats, places: Ints, entry: int, first_row: int, matrix: Floats, x: Floats, back: bool
) -> int:
    """Adds inputs @ matrix to x, or, going `back`, inputsᵀ @ x to the matrix. Returns the next entry."""
    features, units = matrix.shape
    for row in range(len(x)):
        start = (first_row + row) * features
        while entry < len(places) and places[entry] < start + features:
            value, feature = values[entry], np.uint64(places[entry] - start)
            if back:
                for unit in range(units):
                    matrix[feature, unit] += value * x[row, unit]
            else:
                for unit in range(units):
                    x[row, unit] += value * matrix[feature, unit]
            entry += 1
    return entry


@_kernel("void(f4[:, ::1], f4[::1])")
def _add_rows(rows: Floats, total: Floats) -> None:
    for row in range(rows.shape[0]):
        for at in range(rows.shape[1]):
            total[at] += rows[row, at]


@_kernel("f4[:, ::1](f4[::1], i8, i8, i8)")
def _matrix(flat: Floats, start: int, rows: int, columns: int) -> Floats:
    return flat[start : start + rows * columns].reshape(rows, columns)


@_kernel("void(f4[:, ::1], i8[::1], i8, f4[::1], i8[::1], f4[:, :, ::1], f4[::1])")
def forward(
    weights: Floats, sizes: Ints, activation: int, values: Floats, places: Ints, outputs: Floats, kept: Floats
) -> None:
    """Fills `outputs`, [seed, row, output], and `kept` with the hidden units, unless it is empty.

    The inputs are all their `values`, flat, or as `find_entries` gives them.
    """
    seeds, rows, _ = outputs.shape
    sparse, last, entry = len(places) == len(values), len(sizes) - 2, 0
    width = int(sizes[1:-1].sum())
    hidden = kept if len(kept) else np.empty(min(rows, _BLOCK) * width, np.float32)
    for seed in range(seeds):
        for start in range(0, rows, _BLOCK):
            count, row = min(_BLOCK, rows - start), seed * rows + start
            x = _matrix(values, row * sizes[0], 0 if sparse else count, sizes[0])
            unit, weight = row * width if len(kept) else 0, 0
            for layer in range(last + 1):
                inputs, units = sizes[layer], sizes[layer + 1]
                both = _matrix(weights[seed], weight, inputs + 1, units)
                y = (
                    outputs[seed, start : start + count]
                    if layer == last
                    else _matrix(hidden, unit, count, units)
                )
                if sparse and not layer:
                    y.fill(0)
                    entry = _sparse_product(values, places, entry, row, both[:-1], y, False)
                else:
                    np.dot(x, both[:-1], y)
                _activate(y, both[-1], LINEAR if layer == last else activation)
                x, unit, weight = y, unit + y.size, weight + both.size


@_kernel("void(f4[:, ::1], i8[::1], i8, f4[::1], i8[::1], f4[::1], f4[:, :, ::1], f4[:, ::1], f4[:, :, ::1])")
def backward(
    weights: Floats,
    sizes: Ints,
    activation: int,
    values: Floats,
    places: Ints,
    kept: Floats,
    errors: Floats,
    of_weights: Floats,
    of_inputs: Floats,
) -> None:
    """From the outputs' gradient, adds to that `of_weights` and fills that `of_inputs`. One may be empty."""
    seeds, rows, _ = errors.shape
    sparse, last, entry = len(places) == len(values), len(sizes) - 2, 0
    width = int(sizes[1:-1].sum())
    below, term = np.empty(_BLOCK * width, np.float32), np.empty(weights.shape[1], np.float32)
    for seed in range(seeds):
        for start in range(0, rows, _BLOCK):
            count, row = min(_BLOCK, rows - start), seed * rows + start
            error, unit, weight = errors[seed, start : start + count], count * width, weights.shape[1]
            for layer in range(last, -1, -1):
                inputs, units = sizes[layer], sizes[layer + 1]
                weight -= (inputs + 1) * units
                if layer:
                    unit -= count * inputs
                    x = _matrix(kept, row * width + unit, count, inputs)
                else:
                    x = _matrix(values, row * inputs, 0 if sparse else count, inputs)
                if len(of_weights):
                    gradient = _matrix(of_weights[seed], weight, inputs + 1, units)
                    _add_rows(error, gradient[-1])
                    if sparse and not layer:
                        entry = _sparse_product(values, places, entry, row, gradient[:-1], error, True)
                    else:
                        np.dot(x.T, error, _matrix(term, 0, inputs, units))
                        _add_rows(_matrix(term, 0, 1, inputs * units), gradient.ravel())
                if layer or len(of_inputs):
                    passed = (
                        _matrix(below, unit, count, inputs)
                        if layer
                        else of_inputs[seed, start : start + count]
                    )
                    np.dot(error, _matrix(weights[seed], weight, inputs, units).T, passed)
                    if layer:
                        _through_activation(passed.ravel(), x.ravel(), activation)
                    error = passed


@_kernel("void(f4[:, ::1], i8[::1], i8, f4[::1], i8[::1], f4[::1], f4[:, ::1], f4[:, :, ::1])")
def along(
    weights: Floats,
    sizes: Ints,
    activation: int,
    values: Floats,
    places: Ints,
    kept: Floats,
    direction: Floats,
    slopes: Floats,
) -> None:
    """Fills `slopes` with the outputs' derivative as the weights move in a direction: forward mode."""
    seeds, rows, _ = slopes.shape
    sparse, last, entry = len(places) == len(values), len(sizes) - 2, 0
    width = int(sizes[1:-1].sum())
    hidden, term = np.empty(_BLOCK * width, np.float32), np.empty(_BLOCK * sizes[1:].sum(), np.float32)
    for seed in range(seeds):
        for start in range(0, rows, _BLOCK):
            count, row = min(_BLOCK, rows - start), seed * rows + start
            x = below = _matrix(values, row * sizes[0], 0 if sparse else count, sizes[0])
            unit = weight = 0
            for layer in range(last + 1):
                inputs, units = sizes[layer], sizes[layer + 1]
                change = _matrix(direction[seed], weight, inputs + 1, units)
                slope = (
                    slopes[seed, start : start + count]
                    if layer == last
                    else _matrix(hidden, unit, count, units)
                )
                if sparse and not layer:
                    slope.fill(0)
                    entry = _sparse_product(values, places, entry, row, change[:-1], slope, False)
                else:
                    np.dot(x, change[:-1], slope)
                _activate(slope, change[-1], LINEAR)
                if layer:
                    np.dot(
                        below, _matrix(weights[seed], weight, inputs, units), _matrix(term, 0, count, units)
                    )
                    _add_rows(_matrix(term, 0, 1, slope.size), slope.ravel())
                if layer < last:
                    x = _matrix(kept, row * width + unit, count, units)
                    _through_activation(slope.ravel(), x.ravel(), activation)
                below, unit, weight = slope, unit + slope.size, weight + change.size
