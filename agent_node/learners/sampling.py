"""Draws actions from a policy."""

import numpy as np

from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Floats, Ints


class Sampler:
    """Samples by the Gumbel-max trick, with all of an epoch's noise drawn at once."""

    def __init__(self, seat: Seat, rollout: Rollout, action_count: int) -> None:
        steps, _, episodes = rollout.actions.shape
        self._rollout = rollout
        self._noise = seat.dice("actions", rollout.epoch).gumbel(steps, episodes, action_count)

    def sample(self, step: int, logits: Floats) -> Ints:
        """An allowed action for each [seed, episode], from the softmax of the logits' last axis."""
        scores = logits + self._noise[:, step]
        if self._rollout.allowed is not None:
            scores[~self._rollout.allowed[step]] = -np.inf
        actions: Ints = scores.argmax(axis=-1)
        return actions
