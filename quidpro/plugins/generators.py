"""Seeds the global random generators for a user's code, and restores them afterwards."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


class GlobalGenerators:
    """A state of its own for `random`, `numpy.random` and, if it has been imported, torch on the CPU."""

    def __init__(self, seed: int) -> None:
        # Each gets a seed of its own, so that no two can draw the same numbers.
        python_seed, numpy_seed, self._torch_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
        self._python, self._numpy = random.Random(python_seed).getstate(), np.random.MT19937(numpy_seed)
        self._torch: Any = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Draws go on from where the last use stopped. Use this inside `preserved`."""
        random.setstate(self._python)
        # Far faster than copying its state in and out.
        np.random.set_bit_generator(self._numpy)  # type: ignore[attr-defined]
        if (torch := sys.modules.get("torch")) and self._torch is None:
            torch.default_generator.manual_seed(self._torch_seed)
        elif torch:
            torch.set_rng_state(self._torch)
        yield
        self._python, self._torch = random.getstate(), torch and torch.get_rng_state()


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Undoes what every `in_use` within it did to the global generators."""
    torch, bits = sys.modules.get("torch"), np.random.get_bit_generator()  # type: ignore[attr-defined]
    python_state, torch_state = random.getstate(), torch and torch.get_rng_state()
    numpy_state: Any = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_bit_generator(bits)  # type: ignore[attr-defined]
        # Numpy draws normals in pairs, and forgets the spare one when its bit generator is swapped.
        if numpy_state["has_gauss"]:
            np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
