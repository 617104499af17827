"""A network's inputs, with the layouts that its passes share."""

from typing import NamedTuple

import numpy as np
import torch

from agent_node.networks import kernels
from quidpro.arrays import Array, Bools, Floats, Ints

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
    """Inputs [seed, row, feature], for any number of passes.

    A recurrent network takes the rows as `episodes` at a time, step after step.
    Outputs are due only where `needed`, [seed, row], holds, so a network may skip the other rows.
    """

    def __init__(self, array: Array, episodes: int = 1, needed: Bools | None = None) -> None:
        self.array, self.episodes, self.needed = array, episodes, needed
        self._groups: list[tuple[slice, Sparse | Floats]] = []

    def tensor(self) -> torch.Tensor:
        return torch.from_numpy(np.require(self.array, requirements="W"))

    def groups(self) -> list[tuple[slice, Sparse | Floats]]:
        """For the perceptron: the seeds, as many at a time as fit the cache, and their inputs."""
        if not self._groups:
            array = self.array
            size = max(1, _CACHED_ROWS // array.shape[1])
            self._groups = [
                (slice(at, at + size), _laid_out(array[at : at + size])) for at in range(0, len(array), size)
            ]
        return self._groups


def _laid_out(inputs: Array) -> Sparse | Floats:
    seeds, rows, size = inputs.shape
    if size < _SPARSE_FEATURES or inputs.dtype != np.uint8:
        return np.ascontiguousarray(inputs, np.float32)
    # Room for every entry costs only the pages that are written, and counting them would cost a pass.
    bounds, features = np.empty((seeds, rows + 1), np.uint32), np.empty(inputs.size, np.uint32)
    sparse = Sparse(inputs if inputs.flags.carray else inputs.copy(), bounds, features)
    kernels.find_entries(*sparse)
    return sparse
