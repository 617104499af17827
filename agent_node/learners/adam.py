"""Adam for a stack of networks. Torch's own would clip across seeds, and takes a second to import."""

import numpy as np
import torch

from agent_node.learners.networks import Mlp
from quidpro.arrays import Bools, Floats, State

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Trains one network, and holds all of it that a checkpoint needs."""

    def __init__(self, network: Mlp, max_norm: float | None = None, max_entry: float | None = None) -> None:
        """Each seed's gradient is clipped to `max_norm`, and its entries to ±`max_entry`."""
        self._network, self._max_norm, self._max_entry = network, max_norm, max_entry
        self._mean, self._square = np.zeros_like(network.array), np.zeros_like(network.array)
        self._steps = np.zeros(len(network.array), np.int64)

    def minimise(self, loss: torch.Tensor, lr: float, where: Bools | None = None) -> None:
        """One step down a loss, [seed]. Other networks that the loss passes through stay as they are."""
        if not torch.isfinite(loss).all():
            raise FloatingPointError("the loss is not finite")
        (gradient,) = torch.autograd.grad(loss.sum(), self._network.weights)
        self.step(gradient.numpy(), lr, where)

    def step(self, gradient: Floats, lr: float, where: Bools | None = None) -> None:
        """A seed stays as it is, momentum and all, unless `where` holds for it."""
        if self._max_norm is not None:
            norm = np.sqrt(np.square(gradient).sum(axis=1, keepdims=True))
            gradient = gradient * np.minimum(1, self._max_norm / (norm + 1e-6))
        if self._max_entry is not None:
            gradient = gradient.clip(-self._max_entry, self._max_entry)
        self._steps += 1 if where is None else where
        steps = self._steps.tolist()
        if len(set(steps)) == 1 and (where is None or all(where)):
            self._move(slice(None), gradient, lr, steps[0])
            return
        for seed, count in enumerate(steps):
            if where is None or where[seed]:
                self._move(seed, gradient[seed], lr, count)

    def _move(self, seeds: int | slice, gradient: Floats, lr: float, steps: int) -> None:
        weights, mean, square = self._network.array[seeds], self._mean[seeds], self._square[seeds]
        mean += (1 - BETA_1) * (gradient - mean)
        square += (1 - BETA_2) * (np.square(gradient) - square)
        spread = np.sqrt(square / (1 - BETA_2**steps)) + EPSILON
        weights -= lr / (1 - BETA_1**steps) * mean / spread

    def state(self) -> State:
        return {
            "weights": self._network.array,
            "mean": self._mean,
            "square": self._square,
            "steps": self._steps,
        }

    def restore(self, state: State) -> None:
        for name, array in self.state().items():
            array[...] = state[name]
