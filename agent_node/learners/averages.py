"""Means over each seed's rows. Arrays are [seed, row]."""

import numpy as np

from quidpro.arrays import Bools, Floats


def shares_of(counted: Bools) -> Floats:
    """Weights that turn a sum into the mean of the counted rows, or into 0 if there are none."""
    shares: Floats = (counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    return shares


def mean_of(values: Floats, shares: Floats) -> Floats:
    means: Floats = (values * shares).sum(axis=1)
    return means


def standardised(values: Floats, shares: Floats) -> Floats:
    """Each seed's values with mean 0 and variance 1 under the shares."""
    centred = values - mean_of(values, shares)[:, None]
    # The floor keeps rounding errors small where every episode went the same way.
    scaled: Floats = centred / (np.sqrt(mean_of(np.square(centred), shares))[:, None] + 1e-4)
    return scaled
