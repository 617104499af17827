"""Enforces the deals that all agents report alike."""

from collections.abc import Sequence

import numpy as np

from quidpro.arrays import Bools, Figures, Ints, ratio
from quidpro.frames import Frame


class Deals:
    """The deals of one epoch. One may be struck every `steps` steps, and lasts until the next may."""

    def __init__(self, steps: int, action_counts: Sequence[int], batch: tuple[int, ...]) -> None:
        self._steps = steps
        self._action_counts = np.reshape(action_counts, (-1, 1, 1, 1))
        # [agent, step, seed, episode]: the actions agreed on, where `binding` holds.
        self._terms: Ints = np.zeros((len(action_counts), steps, *batch), np.int32)
        self.binding: Bools = np.zeros(batch, bool)
        self._struck, self._decisions = np.zeros((2, batch[0]), int)

    def enforce(self, step: int, frames: Sequence[Frame], actions: Ints, active: Bools) -> Ints:
        """The actions to play in place of the agents' own. All arrays are [agent, seed, episode]."""
        if step % self._steps == 0:
            self.binding = self._hear(frames) & active.all(axis=0)
            self._struck += self.binding.sum(axis=1)
            self._decisions += active.any(axis=0).sum(axis=1)
        return np.where(self.binding, self._terms[:, step % self._steps], actions)

    def figures(self) -> Figures:
        return {"agreement_rate": ratio(self._struck, self._decisions)}

    def _hear(self, frames: Sequence[Frame]) -> Bools:
        """Where every agent reports the same playable deal."""
        if any("deal" not in frame.arrays for frame in frames):
            return np.zeros_like(self.binding)
        self._terms, *others = (frame.arrays["deal"] for frame in frames)
        agreed = (self._terms >= 0) & (self._terms < self._action_counts)
        for report in others:
            agreed &= report == self._terms
        return np.asarray(agreed.all(axis=(0, 1)))
