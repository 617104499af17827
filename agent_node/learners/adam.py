"""Adam for a stack of networks. Torch's own would clip across seeds, and takes a second to import."""

import numpy as np
import torch

from agent_node.learners.networks import Mlp
from quidpro.arrays import Floats, State

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Trains one network, and holds all of it that a checkpoint needs."""

    def __init__(self, network: Mlp, max_norm: float | None = None, max_entry: float | None = None) -> None:
        """Each seed's gradient is clipped to `max_norm`, and its entries to ±`max_entry`."""
        self._network, self._max_norm, self._max_entry = network, max_norm, max_entry
        self._mean, self._square = np.zeros_like(network.array), np.zeros_like(network.array)
        self._steps = np.zeros(len(network.array), np.int64)

    def minimise(self, loss: torch.Tensor, lr: float) -> None:
        """One step down a loss, [seed]. Other networks that the loss passes through stay as they are."""
        if not torch.isfinite(loss).all():
            raise FloatingPointError("the loss is not finite")
        (gradient,) = torch.autograd.grad(loss.sum(), self._network.weights)
        self.step(gradient.numpy(), lr)

    def step(self, gradient: Floats, lr: float) -> None:
        if self._max_norm is not None:
            norm = np.sqrt(np.square(gradient).sum(axis=1, keepdims=True))
            gradient = gradient * np.minimum(1, self._max_norm / (norm + 1e-6))
        if self._max_entry is not None:
            gradient = gradient.clip(-self._max_entry, self._max_entry)
        self._steps += 1
        steps = int(self._steps[0])
        self._mean += (1 - BETA_1) * (gradient - self._mean)
        self._square += (1 - BETA_2) * (np.square(gradient) - self._square)
        spread = np.sqrt(self._square / (1 - BETA_2**steps)) + EPSILON
        self._network.array -= lr / (1 - BETA_1**steps) * self._mean / spread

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
