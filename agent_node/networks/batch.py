"""A network's inputs, with the layout that its passes share."""

import numpy as np
import torch

from quidpro.arrays import Array, Bools, Floats

# From this many features on, bytes are taken to be the planes of a board, and so mostly zeros.
_SPARSE_FEATURES = 32
_NO_FLOATS, _NO_BYTES = np.empty((0, 0, 0), np.float32), np.empty((0, 0, 0), np.uint8)


class Batch:
    """Inputs [seed, row, feature], for any number of passes.

    A recurrent network takes the rows as `episodes` at a time, step after step.
    Outputs are due only where `needed`, [seed, row], holds, so a network may skip the other rows.
    """

    def __init__(self, array: Array, episodes: int = 1, needed: Bools | None = None) -> None:
        self.array, self.episodes, self.needed = array, episodes, needed
        self._split: tuple[Floats, Array] | None = None

    def tensor(self) -> torch.Tensor:
        return torch.from_numpy(np.require(self.array, requirements="W"))

    def split(self) -> tuple[Floats, Array]:
        """For the perceptron: the inputs as dense floats or as sparse bytes, and the other empty."""
        if self._split is None:
            array = self.array
            if array.dtype == np.uint8 and array.shape[2] >= _SPARSE_FEATURES:
                self._split = _NO_FLOATS, array if array.flags.carray else array.copy()
            else:
                ready = array.dtype == np.float32 and array.flags.carray
                self._split = array if ready else array.astype(np.float32, order="C"), _NO_BYTES
        return self._split
