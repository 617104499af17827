"""Keeps tokens from drowning in the noise of the critics. Arrays are [step, seed, episode]."""

from collections.abc import Callable

import numpy as np

from agent_node.protocols.base import Window
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Bools, Floats, total_per_seed


class Denoiser:
    """Trusts an improvement r + γV(o′) − V(o) as far as the rewards account for its variance.

    If the critic's part were all noise, that share would be the factor with which an improvement
    best predicts its reward.
    """

    def __init__(self, seat: Seat) -> None:
        # [seed, 1]: the share that this epoch goes by.
        self.share: Floats = np.ones((len(seat.seeds), 1), np.float32)
        self._learns = seat.learns
        self._rollout: Rollout | None = None

    def begin(self, rollout: Rollout) -> None:
        self.share = self.next_share()
        self._rollout, self._improvements = rollout, np.zeros_like(rollout.rewards)

    def improvement(self, window: Window) -> Callable[[Floats], Floats]:
        """In place of `window.improvement`. What is added to the game's rewards counts in full."""
        self._improvements[window.steps] = raw = window.improvement(window.rewards)
        return lambda rewards: self.share * raw + (rewards - window.rewards)

    def next_share(self) -> Floats:
        """As measured in the epoch just played. A frozen agent keeps its share."""
        if (rollout := self._rollout) is None or not self._learns:
            return self.share
        explained, whole = (_spread(terms, rollout.active) for terms in (rollout.rewards, self._improvements))
        share = np.divide(explained, whole, out=np.ones_like(whole), where=explained < whole)
        return share.astype(np.float32)[:, None]

    def restore(self, share: Floats) -> None:
        self.share, self._rollout = share, None


def _spread(values: Floats, active: Bools) -> Floats:
    """[seed]: the sum of the squared distances from the mean."""
    mean = total_per_seed(values * active) / np.maximum(total_per_seed(active), 1)
    return total_per_seed(np.square(values - mean[:, None]) * active)
