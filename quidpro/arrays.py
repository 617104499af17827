"""Names for the arrays that pass between roles. Their shapes are given where they are used."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# Columns of metrics.csv, each with a value per seed. NaN where a figure is undefined.
Figures = dict[str, Array]
# What a checkpoint holds of one part. Every array has the seed as its first axis.
State = dict[str, Array]

FLOAT_BYTES = 4


def ratio(part: Array, whole: Array) -> Floats:
    """`part / whole`, undefined where `whole` is not positive."""
    quotient: Floats = part / np.where(whole > 0, whole, np.nan)
    return quotient


def total_per_seed(values: Array) -> Floats:
    """Sums [step, seed, episode] to [seed], in an order that the other seeds do not affect."""
    rows = np.ascontiguousarray(values.swapaxes(0, 1), np.float64)
    totals: Floats = rows.reshape(len(rows), -1).sum(axis=1)
    return totals


def ordered_sum(terms: Array) -> Array:
    """Sums the first axis one term at a time, since numpy's own order depends on the shape."""
    wide_enough = terms.dtype if terms.dtype.kind == "f" else np.int64
    return functools.reduce(np.add, terms, np.zeros(terms.shape[1:], wide_enough))


def nest(**parts: State) -> State:
    """Joins several states into one, under the names given."""
    return {f"{name}/{key}": array for name, part in parts.items() for key, array in part.items()}


def unnest(state: State, name: str) -> State:
    """The part that `nest` stored under a name."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)}
