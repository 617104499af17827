"""Adam for a stack of networks. Torch's own would clip across seeds, and takes a second to import."""

import numpy as np
import torch

from agent_node.networks.stack import Stack
from quidpro.arrays import Bools, Floats, State, nest, unnest
from quidpro.plugins.checks import BadPlugin

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Trains one network, and holds all of it that a checkpoint needs."""

    def __init__(self, network: Stack, max_norm: float | None = None, max_entry: float | None = None) -> None:
        """Each seed's gradient is clipped to `max_norm`, and its entries to ±`max_entry`."""
        self._network, self._max_norm, self._max_entry = network, max_norm, max_entry
        self._mean, self._square = np.zeros((2, *network.array.shape), np.float32)
        self._steps = np.zeros(len(self._mean), np.int64)
        # The last step's learning rate, less what clipping took from it.
        self._rates: Floats | float = 0

    def minimise(self, loss: torch.Tensor, lr: float, where: Bools | None = None) -> None:
        """One step down a loss, [seed]. Other networks that the loss passes through stay as they are."""
        if not torch.isfinite(loss).all():
            raise FloatingPointError("the loss is not finite")
        if where is None or any(where):
            self.step(self._network.gradient(loss.sum()), lr, where)
        else:
            self._rates = 0

    def step(self, gradient: Floats, lr: float, where: Bools | None = None) -> None:
        """A seed stays as it is, momentum and all, unless `where` holds for it."""
        self._rates = lr if where is None else np.where(where, np.float32(lr), 0)[:, None]
        if self._max_norm is not None:
            norm = np.sqrt(np.square(gradient).sum(axis=1, keepdims=True))
            kept = np.minimum(1, self._max_norm / (norm + 1e-6))
            gradient, self._rates = gradient * kept, self._rates * kept
        if self._max_entry is not None:
            gradient = gradient.clip(-self._max_entry, self._max_entry)
        self._steps += 1 if where is None else where
        weights, steps = self._network.array, self._steps.tolist()
        if len(set(steps)) == 1 and (where is None or all(where)):
            weights -= self._change(slice(None), gradient, lr, steps[0])
        else:
            for seed, count in enumerate(steps):
                if where is None or where[seed]:
                    weights[seed] -= self._change(seed, gradient[seed], lr, count)
        self._network.assign(weights)

    def step_sizes(self) -> Floats:
        """[seed, weight]: how far the last step lowered each weight for a unit of its gradient.

        This is the step's derivative, with the clipping factor and the second moments held fixed.
        """
        steps = np.maximum(self._steps, 1)[:, None]
        spread = np.sqrt(self._square / (1 - BETA_2**steps)) + EPSILON
        return np.asarray(self._rates * (1 - BETA_1) / (1 - BETA_1**steps) / spread, np.float32)

    def _change(self, seeds: int | slice, gradient: Floats, lr: float, steps: int) -> Floats:
        mean, square = self._mean[seeds], self._square[seeds]
        mean += (1 - BETA_1) * (gradient - mean)
        square += (1 - BETA_2) * (np.square(gradient) - square)
        spread = np.sqrt(square / (1 - BETA_2**steps)) + EPSILON
        change: Floats = lr / (1 - BETA_1**steps) * mean / spread
        return change

    def state(self) -> State:
        own = {
            "weights": self._network.array,
            "mean": self._mean,
            "square": self._square,
            "steps": self._steps,
        }
        return own | nest(untrained=self._network.untrained_state())

    def restore(self, state: State) -> None:
        if (stored := state["weights"].shape[1]) != self._mean.shape[1]:
            raise BadPlugin(
                f"the checkpoint holds a network of {stored} weights, and learner.network now makes one of "
                f"{self._mean.shape[1]}; put back the code that the run was trained with"
            )
        self._mean[...], self._square[...], self._steps[...] = state["mean"], state["square"], state["steps"]
        self._network.assign(state["weights"].copy())
        self._network.restore_untrained(unnest(state, "untrained"))
