"""Enforces the deals that all agents that play report alike."""

from collections.abc import Callable, Sequence

import numpy as np

from quidpro.arrays import Bools, Figures, Ints, ratio
from quidpro.plan import IDLE
from quidpro.wire.frames import Frame


class Deals:
    """The deals of one epoch. One may be struck every `steps` steps, and lasts until the next may."""

    def __init__(self, steps: int, action_counts: Sequence[int], batch: tuple[int, ...]) -> None:
        self._steps = steps
        self._action_counts = np.reshape(action_counts, (-1, 1, 1, 1))
        # [agent, step, seed, episode]: the actions agreed on, for the agents that are bound.
        self._terms: Ints = np.zeros((len(action_counts), steps, *batch), np.int32)
        # [agent, seed, episode]
        self.bound: Bools = np.zeros((len(action_counts), *batch), bool)
        self._struck, self._decisions = np.zeros((2, batch[0]), int)

    def enforce(
        self,
        step: int,
        frames: Sequence[Frame],
        actions: Ints,
        active: Bools,
        forbidden: Callable[[Ints], Bools | None] = lambda _: None,
    ) -> Ints:
        """The actions to play in place of the agents' own. All arrays are [agent, seed, episode]."""
        if decides := step % self._steps == 0:
            self.bound = self._hear(frames, active) & active
        terms = self._terms[:, step % self._steps]
        agreed = np.where(self.bound, terms, IDLE)
        # A deal lapses for everyone once a mask forbids a part of it.
        if (broken := forbidden(agreed)) is not None:
            self.bound = self.bound & ~broken.any(axis=0)
        if decides:
            self._struck += self.bound.any(axis=0).sum(axis=1)
            self._decisions += active.any(axis=0).sum(axis=1)
        return np.where(self.bound, terms, actions)

    def figures(self) -> Figures:
        return {"agreement_rate": ratio(self._struck, self._decisions)}

    def _hear(self, frames: Sequence[Frame], active: Bools) -> Bools:
        """Where two or more agents play, and all of them report the same playable actions for each other."""
        none = np.full_like(self._terms, IDLE)
        reports = [frame.arrays.get("deal", none) for frame in frames]
        everyone, terms = active.all(), reports[0]
        if not everyone:
            for report, plays in zip(reports, active, strict=True):
                terms = np.where(plays, report, terms)
        self._terms, agreed = terms, (terms >= 0) & (terms < self._action_counts)
        if everyone:
            for report in reports[1:]:
                agreed &= report == terms
            return np.asarray(agreed.all(axis=(0, 1)))
        for report, plays in zip(reports, active, strict=True):
            agreed &= (report == terms) | ~plays
        return np.asarray((agreed | ~active[:, None]).all(axis=(0, 1)) & (active.sum(axis=0) > 1))
