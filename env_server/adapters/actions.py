"""A Gymnasium action space as numbered choices, and its masks as one flag for each."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.continuous import ContinuousActions
from env_server.adapters.observations import leaves
from quidpro.arrays import Bools
from quidpro.plugins.checks import BadPlugin

MAX_ACTIONS = 4096


class Actions:
    """Numbers every combination of the space's parts from 0, with the last part changing fastest."""

    def __init__(self, agent: Any, space: spaces.Space[Any]) -> None:
        self._agent = agent
        self._space: Any = space
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None
        # The spaces inside a Tuple or a Dict.
        self._inner: dict[Any, Actions] = {}
        if isinstance(space, spaces.Discrete):
            self._sizes = [int(space.n)]
        elif isinstance(space, spaces.MultiDiscrete):
            self._sizes = space.nvec.ravel().tolist()
        elif isinstance(space, spaces.MultiBinary):
            self._sizes = [2] * math.prod(space.shape)
        elif isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
            inner = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            self._inner = {key: Actions(agent, part) for key, part in inner}
            self._sizes = [size for part in self._inner.values() for size in part._sizes]
        else:
            raise BadPlugin(
                f"agent {agent!r} has the actions {space}, which cannot be learnt. Its parts must be "
                "all discrete (Discrete, MultiDiscrete or MultiBinary) or all continuous (Box)"
            )
        self.count: int = math.prod(self._sizes)
        if self.count > MAX_ACTIONS:
            raise BadPlugin(f"agent {agent!r} has {self.count} actions, and the most is {MAX_ACTIONS}")

    def __getitem__(self, number: int) -> Any:
        if self._first is not None:
            return self._first + number
        space = self._space
        if self._inner:
            numbers = np.unravel_index(number, [part.count for part in self._inner.values()])
            parts = {
                key: part[int(own)] for (key, part), own in zip(self._inner.items(), numbers, strict=True)
            }
            return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
        digits = np.reshape(np.unravel_index(number, self._sizes), space.shape)
        return (digits + getattr(space, "start", 0)).astype(space.dtype)

    def filler(self) -> Any:
        return self[0]

    def allowed(self, mask: Any) -> Bools:
        """Which of the numbered actions a mask allows."""
        try:
            return self._read(mask)
        except (ValueError, TypeError) as error:
            raise BadPlugin(
                f"the action_mask of agent {self._agent!r}, {mask!r:.80}, does not fit {self._space}: {error}"
            ) from None

    def _read(self, mask: Any) -> Bools:
        if mask is None:
            return np.ones(self.count, bool)
        if self._inner and (isinstance(mask, Mapping) or _is_nested(mask)):
            if not isinstance(mask, Mapping):
                mask = dict(zip(self._inner, _as_many(mask, len(self._inner)), strict=True))
            if unknown := mask.keys() - self._inner.keys():
                raise ValueError(f"it has no part {unknown.pop()!r}")
            return _combinations([part._read(mask.get(key)) for key, part in self._inner.items()])
        if isinstance(self._space, spaces.MultiDiscrete) and _is_nested(mask) and self._is_by_part(mask):
            parts = _as_many(_leaves(mask), len(self._sizes))
            return _combinations([_flags(*pair) for pair in zip(parts, self._sizes, strict=True)])
        return self._read_array(np.asarray(mask))

    def _is_by_part(self, mask: Sequence[Any]) -> bool:
        """Gymnasium's form is a tuple. A list may also be a table of the combinations."""
        return isinstance(mask, tuple) or [len(part) for part in _leaves(mask)] == self._sizes

    def _read_array(self, mask: Any) -> Bools:
        sizes = self._sizes
        if isinstance(self._space, spaces.MultiBinary) and mask.shape == self._space.shape:
            if mask.dtype == bool or not np.isin(mask, (0, 1, 2)).all():
                raise ValueError("for each bit, 0 forces a 0, 1 forces a 1, and 2 allows both")
            return _combinations([np.array([bit != 1, bit != 0]) for bit in mask.ravel()])
        if mask.shape == (2, 2) and sizes == [2, 2]:
            raise ValueError(
                "its rows could be parts or combinations; give a tuple with a mask for each part"
            )
        # Where the sum and the product are equal, this reads a mask as RLlib and Stable-Baselines3 do.
        if len(sizes) > 1 and mask.size == sum(sizes) and list(mask.shape) != sizes:
            return _combinations(np.split(_flags(mask, mask.size), np.cumsum(sizes)[:-1]))
        if mask.size != self.count and len(sizes) > 1:
            raise ValueError(
                f"it needs a mask for each part, their {sum(sizes)} entries in a row, "
                f"or an entry for each of the {self.count} combinations"
            )
        if mask.squeeze().ndim > 1 and list(mask.shape) != sizes and len(sizes) > 1:
            raise ValueError(f"a table of the combinations must have the shape {sizes}")
        return _combinations([_flags(mask, self.count)])


def read_actions(agent: Any, space: spaces.Space[Any]) -> Actions | ContinuousActions:
    if {isinstance(leaf, spaces.Box) for leaf in leaves(space)} == {True}:
        return ContinuousActions(space)
    return Actions(agent, space)


def _is_nested(mask: Any) -> bool:
    return isinstance(mask, tuple | list) and not all(map(np.isscalar, mask))


def _leaves(mask: Any) -> list[Any]:
    return [leaf for part in mask for leaf in _leaves(part)] if _is_nested(mask) else [mask]


def _as_many(parts: Sequence[Any], count: int) -> Sequence[Any]:
    if len(parts) != count:
        raise ValueError(f"it has {len(parts)} parts, not {count}")
    return parts


def _flags(mask: Any, count: int) -> Bools:
    numbers = np.ones(count) if mask is None else np.ravel(mask)
    flags: Bools = numbers == 1
    if numbers.size != count or np.count_nonzero(flags) != np.count_nonzero(numbers):
        raise ValueError(f"it needs {count} entries, each 0 or 1")
    return flags


def _combinations(parts: Sequence[Bools]) -> Bools:
    """As in Gymnasium, a part that allows nothing takes its first value."""
    parts = [part if np.count_nonzero(part) else np.arange(len(part)) == 0 for part in parts]
    return functools.reduce(np.logical_and.outer, parts).ravel()
