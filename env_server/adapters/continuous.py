"""A Box action space, or a Tuple or Dict of Boxes, as numbers from −1 to 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.observations import leaves
from quidpro.arrays import Floats

# Many environments write "unbounded" as the largest float.
_UNBOUNDED = 1e30


class ContinuousActions:
    """−1 and 1 are a dimension's bounds. One that lacks a bound spans 2, from the other bound or around 0."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        boxes: list[Any] = list(leaves(space))
        low = np.concatenate([box.low.ravel() for box in boxes], dtype=float)
        high = np.concatenate([box.high.ravel() for box in boxes], dtype=float)
        has_low, has_high = low > -_UNBOUNDED, high < _UNBOUNDED
        self._low = np.where(has_low, low, np.where(has_high, high - 2, -1))
        self._high = np.where(has_high, high, self._low + 2)
        self._whole = np.concatenate([np.full(box.low.size, box.dtype.kind != "f") for box in boxes])
        self.count = len(low)

    def __getitem__(self, numbers: Sequence[float] | Floats) -> Any:
        """The environment's action. Numbers past `count` are padding."""
        share = (np.asarray(numbers[: self.count], float) + 1) / 2
        values = np.minimum(self._low + share * (self._high - self._low), self._high)
        return spaces.unflatten(self._space, np.where(self._whole, np.rint(values), values))

    def filler(self) -> Any:
        return self[np.zeros(self.count)]
