"""Adam for a stack of networks. Torch's own would clip across seeds, and takes a second to import."""

import math

import numpy as np
import torch

from agent_node.networks.stack import Stack
from quidpro.arrays import Bools, Floats, Ints, State, nest, unnest
from quidpro.compiled import kernel
from quidpro.plugins.checks import BadPlugin

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Trains one network, and holds all of it that a checkpoint needs."""

    def __init__(self, network: Stack, max_norm: float | None = None, max_entry: float | None = None) -> None:
        """Each seed's gradient is clipped to `max_norm`, and its entries to ±`max_entry`."""
        self._network = network
        self._limits = np.array(
            [math.inf if one is None else one for one in (max_norm, max_entry)], np.float32
        )
        self._mean, self._square = np.zeros((2, *network.array.shape), np.float32)
        self._steps = np.zeros(len(self._mean), np.int64)
        # The last step's learning rate, less what clipping took from it.
        self._rates = np.zeros(len(self._mean), np.float32)

    def minimise(self, loss: torch.Tensor, lr: float, where: Bools | None = None) -> None:
        """One step down a loss, [seed]. Other networks that the loss passes through stay as they are."""
        if not math.isfinite((total := loss.sum()).item()):
            raise FloatingPointError("the loss is not finite")
        if where is None or any(where):
            self.step(self._network.gradient(total), lr, where)
        else:
            self._rates.fill(0)

    def step(self, gradient: Floats, lr: float, where: Bools | None = None) -> None:
        """A seed stays as it is, momentum and all, unless `where` holds for it."""
        # The kernel checks no bounds.
        if gradient.shape != self._mean.shape:
            raise ValueError(f"the gradient is {list(gradient.shape)}, not {list(self._mean.shape)}")
        moves = np.ones(len(gradient), bool) if where is None else np.array(where).reshape(len(gradient))
        self._steps += moves
        weights, gradient = (
            np.require(one, np.float32, ("C", "W")) for one in (self._network.array, gradient)
        )
        _step(weights, self._mean, self._square, self._steps, moves, gradient, lr, self._limits, self._rates)
        self._network.assign(weights)

    def step_sizes(self) -> Floats:
        """[seed, weight]: how far the last step lowered each weight for a unit of its gradient.

        This is the step's derivative, with the clipping factor and the second moments held fixed.
        """
        steps = np.maximum(self._steps, 1)[:, None]
        spread = np.sqrt(self._square / (1 - BETA_2**steps)) + EPSILON
        return np.asarray(self._rates[:, None] * (1 - BETA_1) / (1 - BETA_1**steps) / spread, np.float32)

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


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], b1[::1], f4[:, ::1], f8, f4[::1], f4[::1])")
def _step(
    weights: Floats,
    mean: Floats,
    square: Floats,
    steps: Ints,
    moves: Bools,
    gradient: Floats,
    lr: float,
    limits: Floats,
    rates: Floats,
) -> None:
    f, max_norm, max_entry = np.float32, limits[0], limits[1]
    rates.fill(0)
    for seed in range(len(weights)):
        if not moves[seed]:
            continue
        total = 0.0
        for at in range(weights.shape[1] if max_norm < math.inf else 0):
            total += gradient[seed, at] * gradient[seed, at]
        kept = f(min(1, max_norm / (math.sqrt(total) + 1e-6)))
        rates[seed], rate = lr * kept, f(lr / (1 - BETA_1 ** steps[seed]))
        correction = f(1 / (1 - BETA_2 ** steps[seed]))
        for at in range(weights.shape[1]):
            entry = min(max(gradient[seed, at] * kept, -max_entry), max_entry)
            mean[seed, at] += f(1 - BETA_1) * (entry - mean[seed, at])
            square[seed, at] += f(1 - BETA_2) * (entry * entry - square[seed, at])
            weights[seed, at] -= rate * mean[seed, at] / (np.sqrt(square[seed, at] * correction) + f(EPSILON))
