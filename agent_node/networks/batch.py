"""A network's inputs, with the layout that its passes share."""

import numpy as np
import torch

from agent_node.networks import kernels
from quidpro.arrays import Array, Bools, Floats, Ints

# From this many features on, bytes are taken to be the planes of a board, and so mostly zeros.
_SPARSE_FEATURES = 32
_NO_PLACES = np.empty(0, np.int64)


class Batch:
    """Inputs [seed, row, feature], for any number of passes.

    A recurrent network takes the rows as `episodes` at a time, step after step.
    Outputs are due only where `needed`, [seed, row], holds, so a network may skip the other rows.
    """

    def __init__(self, array: Array, episodes: int = 1, needed: Bools | None = None) -> None:
        self.array, self.episodes, self.needed = array, episodes, needed
        self._entries: tuple[Floats, Ints] | None = None

    def tensor(self) -> torch.Tensor:
        return torch.from_numpy(np.require(self.array, requirements="W"))

    def entries(self) -> tuple[Floats, Ints]:
        """For the perceptron: all values, flat, or those that are not zero with their places."""
        if self._entries is None:
            sparse = self.array.shape[2] >= _SPARSE_FEATURES and self.array.dtype == np.uint8
            flat = self.array.ravel()
            if not flat.flags.writeable:
                flat = flat.copy()
            self._entries = (
                kernels.find_entries(flat) if sparse else (flat.astype(np.float32, copy=False), _NO_PLACES)
            )
        return self._entries
