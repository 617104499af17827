"""Symmetric 2 × 2 games, played over and over by the same two agents."""

from typing import ClassVar

import numpy as np

from env_server.games.base import GameSettings, Outcome
from env_server.games.common import DILEMMA, TwoActionGame, two_agents
from quidpro.arrays import Array, Figures, Floats, Ints
from quidpro.dice import Dice

# Indexed by an action, or by -1 before there has been one.
_ONE_HOT = np.eye(3, 2, dtype=np.uint8)

Table = tuple[tuple[int, int], tuple[int, int]]


class IteratedGame(TwoActionGame):
    """Each agent sees the other's last action."""

    headlines = ("cooperation_rate",)
    # Both are indexed by [own action][other's action].
    payoffs: ClassVar[Table]
    cooperative: ClassVar[Table]

    def __init__(self, settings: GameSettings, agents: int | None) -> None:
        super().__init__(settings, two_agents(agents), observation_size=2, public=False)
        self._payoffs, self._cooperative = np.array(self.payoffs, np.float32), np.array(self.cooperative)

    def reset(self, dice: Dice, episodes: int) -> None:
        super().reset(dice, episodes)
        self._actions = np.full(self._shape, -1)
        self._cooperations = np.zeros(self._shape[1:], int)

    def observe(self) -> Array:
        return _ONE_HOT.take(self._actions[::-1], axis=0)

    def step(self, actions: Ints) -> Outcome:
        self._actions = actions = self._played(actions)
        self._cooperations += self._cooperative[actions[0], actions[1]]
        return Outcome(self._payoffs[actions, actions[::-1]])

    def expected_rewards(self, actions: Ints) -> Floats:
        return self._payoffs[actions, actions[::-1]]

    def figures(self) -> Figures:
        return {"cooperation_rate": self._cooperations.mean(axis=1) / self.spec.steps}


class PrisonersDilemma(IteratedGame):
    payoffs = DILEMMA
    cooperative = ((1, 0), (0, 0))


class StagHunt(IteratedGame):
    payoffs = ((4, 1), (3, 2))
    cooperative = ((1, 0), (0, 1))


class Chicken(IteratedGame):
    payoffs = ((0, -1), (1, -1000))
    cooperative = ((1, 1), (1, 0))
