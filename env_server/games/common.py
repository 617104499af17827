"""What the small games of two actions share."""

from collections.abc import Iterator

from pydantic import Field

from env_server.games.base import MAX_STEPS, GameSettings
from quidpro.arrays import Ints
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec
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


def tosses(dice: Dice, spec: GameSpec, episodes: int) -> Iterator[Ints]:
    """For each step, what an idle agent would play: [agent, seed, episode]."""
    return iter(dice.integers(2, spec.steps, len(spec.action_counts), episodes).transpose(1, 2, 0, 3))
