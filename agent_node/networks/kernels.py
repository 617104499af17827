"""The loops between a network's matrix products, compiled by numba. In numpy each would be several passes.

Arrays are [seed, row, unit], and `weights` is a stack's [seed, weight]. Every row takes the same steps,
so a seed gets the same bits in any stack. Numba renews its cache when this file changes, and only then:
what a kernel calls belongs here.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from quidpro.arrays import Array, Floats, Ints

LINEAR, RELU, ELU = range(3)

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


@_kernel("void(f4[:, :, ::1], f4[:, ::1], i8, i8)")
def activate(x: Floats, weights: Floats, bias_at: int, activation: int) -> None:
    """Adds the bias that begins at that weight, and applies the activation, in place."""
    for seed in range(x.shape[0]):
        bias = weights[seed, bias_at:]
        for row in range(x.shape[1]):
            for unit in range(x.shape[2]):
                total = x[seed, row, unit] + bias[unit]
                if activation == ELU:
                    total = _elu(total)
                elif activation == RELU and total < 0:
                    total = _f(0)
                x[seed, row, unit] = total


@_kernel("void(f4[:, :, ::1], f4[:, :, ::1], i8)")
def through_activation(errors: Floats, outputs: Floats, activation: int) -> None:
    """Turns the gradient of an activation's outputs into that of its inputs, in place."""
    flat_errors, flat_outputs = errors.ravel(), outputs.ravel()
    for at in range(len(flat_errors)):
        output = flat_outputs[at]
        flat_errors[at] *= min(output + _f(1), _f(1)) if activation == ELU else _f(output > 0)


@_kernel("void(u1[:, :, ::1], u4[:, ::1], u4[::1])")
def find_entries(dense: Array, bounds: Ints, features: Ints) -> None:
    """Lists the features that are not zero. A row's are those from its bound to the next."""
    found = np.uint64(0)
    for seed in range(dense.shape[0]):
        bounds[seed, 0] = found
        for row in range(dense.shape[1]):
            # A branch would be mispredicted at every entry, so zeros are written too, and then overwritten.
            for feature in range(dense.shape[2]):
                features[found] = feature
                found += np.uint64(dense[seed, row, feature] != 0)
            bounds[seed, row + 1] = found


@_kernel("void(u1[:, :, ::1], u4[:, ::1], u4[::1], f4[:, ::1], f4[:, :, ::1], b1)")
def sparse_product(
    dense: Array, bounds: Ints, features: Ints, weights: Floats, x: Floats, back: bool
) -> None:
    """Adds dense @ W to x, where the weights begin with W; or, going `back`, denseᵀ @ x to W."""
    units = x.shape[2]
    for seed in range(x.shape[0]):
        matrix = weights[seed, : dense.shape[2] * units].reshape(-1, units)
        for row in range(x.shape[1]):
            for feature in features[bounds[seed, row] : bounds[seed, row + 1]]:
                entry = _f(dense[seed, row, feature])
                for unit in range(units):
                    if back:
                        matrix[feature, unit] += entry * x[seed, row, unit]
                    else:
                        x[seed, row, unit] += entry * matrix[feature, unit]
