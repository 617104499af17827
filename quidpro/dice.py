"""Random streams that depend on the settings alone."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from quidpro.arrays import Array, Floats, Ints


class Dice:
    """A random stream for each seed, named by a purpose such as `("env", epoch)`.

    A seed's draws never depend on which other seeds share the process, nor on earlier epochs,
    so there is no random state to checkpoint. Every draw has the seed as its first axis.
    """

    def __init__(self, seeds: Sequence[int], *purpose: str | int) -> None:
        self.generators = [_generator(seed, *purpose) for seed in seeds]

    def draw(self, sample: Callable[[np.random.Generator], Array]) -> Array:
        return np.stack([sample(generator) for generator in self.generators])

    def uniform(self, *shape: int) -> Floats:
        return self.draw(lambda generator: generator.random(shape, np.float32))

    def integers(self, below: int, *shape: int) -> Ints:
        return self.draw(lambda generator: generator.integers(below, size=shape))

    def normal(self, *shape: int) -> Floats:
        return self.draw(lambda generator: generator.standard_normal(shape, np.float32))

    def gumbel(self, *shape: int) -> Floats:
        """Noise whose sum with logits has its maximum at a sample of their softmax."""
        noise: Floats = -np.log(-np.log(np.maximum(self.uniform(*shape), 1e-20)))
        return noise


def _generator(*name: str | int) -> np.random.Generator:
    digest = hashlib.blake2b("/".join(map(str, name)).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
