"""Draws actions from a policy."""

import numpy as np

from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Floats, Ints
from quidpro.compiled import kernel


class Sampler:
    """Samples by the Gumbel-max trick, with all of an epoch's noise drawn at once."""

    def __init__(self, seat: Seat, rollout: Rollout, action_count: int) -> None:
        steps, seeds, episodes = rollout.actions.shape
        self._rollout, self._shape = rollout, (seeds, episodes, action_count)
        self._noise = seat.dice("actions", rollout.epoch).gumbel(steps, episodes, action_count)

    def sample(self, step: int, logits: Floats) -> Ints:
        """An allowed action for each [seed, episode], from the softmax of the logits' last axis."""
        if self._rollout.allowed is not None:
            logits = np.where(self._rollout.allowed[step], logits, -np.inf)
        if logits.shape != self._shape:
            raise ValueError(f"the logits are {list(logits.shape)}, not {list(self._shape)}")
        actions = np.empty(logits.shape[:2], np.int32)
        _best(logits.astype(np.float32, copy=False), self._noise[:, step], actions)
        return actions


@kernel("void(f4[:, :, :], f4[:, :, :], i4[:, ::1])")
def _best(logits: Floats, noise: Floats, actions: Ints) -> None:
    """Numpy's `argmax` is slow over a short axis. As there, NaN beats the -inf of a forbidden action."""
    for seed in range(logits.shape[0]):
        for episode in range(logits.shape[1]):
            best, highest = 0, np.float32(-np.inf)
            for action in range(logits.shape[2]):
                score = logits[seed, episode, action] + noise[seed, episode, action]
                best, highest = best if score <= highest else action, score if score > highest else highest
            actions[seed, episode] = best
