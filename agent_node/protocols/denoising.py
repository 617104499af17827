"""Keeps tokens from drowning in the noise of the critics. Arrays are [step, seed, episode]."""

from collections.abc import Callable

import numpy as np

from agent_node.protocols.base import Window
from agent_node.rollout import Rollout
from quidpro.arrays import Bools, Floats, total_per_seed


class Denoiser:
    """Trusts an improvement r + γV(o′) − V(o) as far as the rewards account for its variance.

    If the critic's part were all noise, that share would be the factor with which an improvement
    best predicts its reward.
    """

    def __init__(self, seeds: int) -> None:
        # [seed, 1], as measured in the last epoch.
        self.share: Floats = np.ones((seeds, 1), np.float32)

    def begin(self, rollout: Rollout) -> None:
        self._improvements = np.zeros_like(rollout.rewards)

    def improvement(self, window: Window) -> Callable[[Floats], Floats]:
        """In place of `window.improvement`. What is added to the game's rewards counts in full."""
        self._improvements[window.steps] = raw = window.improvement(window.rewards)
        return lambda rewards: self.share * raw + (rewards - window.rewards)

    def update(self, rollout: Rollout) -> None:
        explained, whole = (_spread(terms, rollout.active) for terms in (rollout.rewards, self._improvements))
        self.share[:, 0] = np.divide(explained, whole, out=np.ones_like(whole), where=explained < whole)


def _spread(values: Floats, active: Bools) -> Floats:
    """[seed]: the sum of the squared distances from the mean."""
    mean = total_per_seed(values * active) / np.maximum(total_per_seed(active), 1)
    return total_per_seed(np.square(values - mean[:, None]) * active)
