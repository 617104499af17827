"""What the small games of two actions share."""

import numpy as np
from pydantic import Field

from env_server.games.base import MAX_STEPS, Game, GameSettings
from quidpro.arrays import Ints
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE, GameSpec
from quidpro.settings.base import Probability

COOPERATE, DEFECT = 0, 1
# The prisoner's dilemma, by [own action][other's action].
DILEMMA = ((-1, -3), (0, -2))


class OneStep(GameSettings):
    steps: int = Field(1, ge=1, le=MAX_STEPS)
    """How often the game is played in an episode."""
    gamma: Probability = 0.99
    """The discount factor."""


class SixteenSteps(OneStep):
    steps: int = Field(16, ge=1, le=MAX_STEPS)
    """The length of an episode."""


def two_agents(agents: int | None) -> int:
    if agents not in (None, 2):
        raise BadInput(f"agents: this game is for 2 agents, not {agents}")
    return 2


class TwoActionGame(Game):
    """Action 0 cooperates and 1 defects. An idle agent plays either at random."""

    def __init__(self, settings: GameSettings, agents: int, observation_size: int, public: bool) -> None:
        super().__init__(settings, agents)
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(observation_size,) * agents,
            action_counts=(2,) * agents,
            defections=(DEFECT,) * agents,
            public=public,
        )

    def reset(self, dice: Dice, episodes: int) -> None:
        agents = len(self.spec.action_counts)
        self._shape = (agents, len(dice.generators), episodes)
        self._random_actions = iter(dice.integers(2, self.spec.steps, agents, episodes).transpose(1, 2, 0, 3))

    def _played(self, actions: Ints) -> Ints:
        return np.where(actions == IDLE, next(self._random_actions), actions)
