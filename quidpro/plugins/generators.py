"""Seeds the global random generators for a user's code, and restores them afterwards."""

import contextlib
import functools
import importlib.util
import random
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np


class GlobalGenerators:
    """A state of its own for `random`, `numpy.random` and torch on the CPU, which it does not import.

    In a `with` block, draws go on from where the last block stopped. Use it inside `preserved`.
    """

    def __init__(self, seed: int) -> None:
        self._numpy = np.random.MT19937(0)
        self.seed(seed)

    def seed(self, seed: int) -> None:
        """Begins other streams, from the next block on."""
        self._seed: int | None = seed

    def __enter__(self) -> None:
        # Far faster than copying its state in and out.
        np.random.set_bit_generator(self._numpy)
        if self._seed is not None:
            # Each gets a seed of its own, so that no two can draw the same numbers.
            random.seed(self._seed)
            np.random.seed(self._seed)
            # The first draw refills the state, which every block would otherwise do again.
            random.random()
            self._torch: Any = None
            self._torch_seeder, self._seed = _TorchSeeder(self._seed ^ 2**31), None
            self._keep_python()
        random.setstate(self._python)
        if not (torch := sys.modules.get("torch")):
            sys.meta_path.insert(0, self._torch_seeder)
        elif self._torch is None:
            self._torch_seeder.seed(torch)
        else:
            torch.default_generator.set_state(self._torch)

    def __exit__(self, *_: object) -> None:
        if self._torch_seeder in sys.meta_path:
            sys.meta_path.remove(self._torch_seeder)
        # Reading the state is slow, and one more draw shows whether it has moved.
        if random.random() != self._next_draw:
            self._keep_python()
        if torch := sys.modules.get("torch"):
            self._torch = torch.default_generator.get_state()

    def _keep_python(self) -> None:
        # Without the spare normal, which could be used up with no trace in the draws.
        self._python = (*random.getstate()[:2], None)
        self._next_draw = random.random()


class _TorchSeeder:
    """In `sys.meta_path`, it seeds torch as it is imported, for a process that began without it."""

    def __init__(self, seed: int) -> None:
        self._seed, self._searching = seed, False

    def seed(self, torch: Any) -> None:
        torch.default_generator.manual_seed(self._seed)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        spec = importlib.util.find_spec(name)
        self._searching = False
        if spec:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self._execute_and_seed, loader.exec_module)
        return spec

    def _execute_and_seed(self, execute: Callable[[Any], None], torch: Any) -> None:
        execute(torch)
        self.seed(torch)


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Undoes what every `GlobalGenerators` within it did to the global generators."""
    torch, bits = sys.modules.get("torch"), np.random.get_bit_generator()
    python_state, torch_state = random.getstate(), torch and torch.get_rng_state()
    numpy_state: Any = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_bit_generator(bits)
        # Numpy draws normals in pairs, and forgets the spare one when its bit generator is swapped.
        if numpy_state["has_gauss"]:
            np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
        elif torch := sys.modules.get("torch"):
            # It has just been imported, and would have begun with a seed at random.
            torch.default_generator.seed()
