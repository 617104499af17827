"""A batch of observations that are mostly zeros, such as the planes of a board."""

import functools

import numpy as np
import torch

from quidpro.arrays import Array, Floats, Ints

# The place and value of every entry that is not zero, and where each row's entries begin.
Bags = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


class SparseRows:
    """uint8[row, feature], for one seed. Products with it cost as much as it has entries."""

    def __init__(self, dense: Array) -> None:
        self._shape = dense.shape
        entries = np.flatnonzero(dense != 0)
        self._rows, self._features = np.divmod(entries.astype(np.int32), self._shape[1])
        self._values = dense.ravel()[entries].astype(np.float32)
        self._by_row = _bags(self._rows, self._shape[0], self._features, self._values)

    def times(self, matrix: Floats) -> Floats:
        return _product(self._by_row, matrix)

    def transposed_times(self, matrix: Floats) -> Floats:
        return _product(self._by_feature, matrix)

    @functools.cached_property
    def _by_feature(self) -> Bags:
        # numpy sorts 16-bit keys by radix, in linear time.
        order = self._features.astype(np.min_scalar_type(self._shape[1])).argsort(kind="stable")
        return _bags(self._features[order], self._shape[1], self._rows[order], self._values[order])


def _bags(sorted_bags: Ints, count: int, places: Ints, values: Floats) -> Bags:
    starts = np.zeros(count, np.int32)
    np.bincount(sorted_bags, minlength=count)[:-1].cumsum(out=starts[1:])
    return torch.from_numpy(places), torch.from_numpy(values), torch.from_numpy(starts)


def _product(bags: Bags, matrix: Floats) -> Floats:
    places, values, starts = bags
    product, *_ = torch.embedding_bag(torch.from_numpy(matrix), places, starts, per_sample_weights=values)
    return product.numpy()
