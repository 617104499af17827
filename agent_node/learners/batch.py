"""A network's inputs, laid out for the cache and for products that skip zeros."""

from typing import NamedTuple

import numpy as np

from agent_node.learners import kernels
from quidpro.arrays import Array, Floats, Ints

# Rows that go through all layers together, so that their activations stay in the core's cache.
_CACHED_ROWS = 2048
# From this many features on, bytes are taken to be the planes of a board, and so mostly zeros.
_SPARSE_FEATURES = 32


class Sparse(NamedTuple):
    """Bytes [seed, row, feature], with the places of those that are not zero. Products skip the rest."""

    dense: Array
    bounds: Ints
    features: Ints


class Batch:
    """Inputs [seed, row, feature], laid out in groups of seeds once for any number of passes."""

    def __init__(self, inputs: Array) -> None:
        self.shape = inputs.shape
        size = max(1, _CACHED_ROWS // inputs.shape[1])
        self.groups = [
            (slice(at, at + size), _laid_out(inputs[at : at + size])) for at in range(0, len(inputs), size)
        ]


def _laid_out(inputs: Array) -> Sparse | Floats:
    seeds, rows, size = inputs.shape
    if size < _SPARSE_FEATURES or inputs.dtype != np.uint8:
        return np.ascontiguousarray(inputs, np.float32)
    # Room for every entry costs only the pages that are written, and counting them would cost a pass.
    bounds, features = np.empty((seeds, rows + 1), np.uint32), np.empty(inputs.size, np.uint32)
    sparse = Sparse(inputs if inputs.flags.carray else inputs.copy(), bounds, features)
    kernels.find_entries(*sparse)
    return sparse
