"""Lends the global random generators to an environment, and gives them back as they were."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


class GlobalGenerators:
    """A state of its own for `random`, `numpy.random` and, if it has been imported, torch on the CPU."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._states: list[Any] = []

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Draws go on from where the last use stopped. Use this inside `preserved`."""
        if self._states:
            _set_states(self._states)
        else:
            # Both are Mersenne twisters, and an environment may seed either with a number from the same dice.
            seeds = np.random.SeedSequence(self._seed).generate_state(3).tolist()
            random.seed(seeds[0])
            np.random.seed(seeds[1])
            if torch := sys.modules.get("torch"):
                torch.default_generator.manual_seed(seeds[2])
        yield
        self._states = _get_states()


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    states = _get_states()
    try:
        yield
    finally:
        _set_states(states)


def _get_states() -> list[Any]:
    states: list[Any] = [random.getstate(), np.random.get_state(legacy=False)]
    if torch := sys.modules.get("torch"):
        states.append(torch.get_rng_state())
    return states


def _set_states(states: list[Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
    if states[2:]:
        sys.modules["torch"].set_rng_state(states[2])
