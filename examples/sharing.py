"""A new protocol: every agent hands its neighbours a part of each gain and of each loss.

cd examples
quidpro check sharing:Sharing
quidpro run protocol=sharing:Sharing protocol.part=0.5 profile=tuned epochs=150
"""

import numpy as np

from quidpro import Protocol, total_per_seed


class Sharing(Protocol):
    class Settings(Protocol.Settings):
        part: float = 0.5
        """How much of a reward is handed over."""

    # Nothing that an agent hears decides its next action, so several steps may share a frame.
    windowed = True

    async def shape(self, window):
        # Arrays are [step, seed, episode].
        neighbours = self.peers.count()
        each = self.settings.part * window.rewards / np.maximum(neighbours, 1)
        inbox = await self.peers.exchange("share", each, where=window.rewards != 0, heed_all=True)
        return window.rewards - each * neighbours + inbox.total()

    def figures(self, rollout):
        """A column for metrics.csv, with a value for each seed."""
        return {"reward_moved": total_per_seed(abs(rollout.shaped - rollout.rewards))}
