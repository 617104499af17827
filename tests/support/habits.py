"""Public goods among agents with fixed actions, so that every payoff can be worked by hand."""

import numpy as np

from env_server.games.stateless import PublicGoods
from quidpro import Learner

# What the seats of three agents get on average.
BONUS = 10
HABITS = f"game={__name__}:UnevenGoods agents=3 learner={__name__}:Habit"


class UnevenGoods(PublicGoods):
    """A contribution costs 1 and pays everyone 0.5. Seat n also gets 10 n."""

    def payoffs(self, actions):
        return super().payoffs(actions) + np.float32(BONUS) * np.indices(actions.shape, np.float32)[0]


class Habit(Learner):
    """Defects if it was trained on a seed from `defects_from` on."""

    class Settings(Learner.Settings):
        defects_from: int = 0

    def act(self, rollout, step):
        return np.broadcast_to(self.state()["action"][:, None], self.seat.batch)

    def state(self):
        first = np.array(self.seat.seeds) >= self.settings.defects_from
        return getattr(self, "restored", {"action": first.astype(int)})

    def restore(self, state):
        self.restored = state
