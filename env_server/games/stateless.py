"""Games whose state never changes: every step is the same choice between two actions."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from env_server.games.base import GameSettings, Outcome
from env_server.games.common import COOPERATE, DILEMMA, OneStep, SixteenSteps, TwoActionGame, two_agents
from quidpro.arrays import Array, Floats, Ints


class StatelessGame(TwoActionGame):
    """The observation is always the number 1."""

    Settings = OneStep

    def __init__(self, settings: GameSettings, agents: int) -> None:
        super().__init__(settings, agents, observation_size=1, public=True)

    @abstractmethod
    def payoffs(self, actions: Ints) -> Floats:
        """Each agent's reward for a joint action. Both are [agent, ...]."""

    def expected_rewards(self, actions: Ints) -> Floats:
        return self.payoffs(actions)

    def observe(self) -> Array:
        return np.ones((*self._shape, 1), np.uint8)

    def step(self, actions: Ints) -> Outcome:
        rewards = self.payoffs(self._played(actions))
        # A one-step game is over; a repeated one would go on, but for the time limit.
        return Outcome(rewards, terminated=np.ones(self._shape, bool) if self.spec.steps == 1 else None)


class SymmetricGame(StatelessGame):
    # Indexed by [own action, other's action].
    table: Floats

    def __init__(self, settings: GameSettings, agents: int | None) -> None:
        super().__init__(settings, two_agents(agents))

    def payoffs(self, actions: Ints) -> Floats:
        return self.table[actions, actions[::-1]]


class OneShotDilemma(SymmetricGame):
    table = np.array(DILEMMA, np.float32)


class Conflict(SymmetricGame):
    """One agent can gain only at the other's cost, so both gain only by taking turns."""

    Settings = SixteenSteps
    table = np.array([[0, -1], [2, 0]], np.float32)


class PublicGoods(StatelessGame):
    """To cooperate is to put 1 into a pot, which is multiplied and then shared by all."""

    class Settings(OneStep):
        multiplier: float = Field(1.5, ge=0, le=1000)
        """What the pot is multiplied by. The game is a dilemma between 1 and the number of agents."""

    def __init__(self, settings: Settings, agents: int | None) -> None:
        super().__init__(settings, agents or 2)

    def payoffs(self, actions: Ints) -> Floats:
        """rᵢ = multiplier · Σx / N − xᵢ, for contributions x of 0 or 1."""
        contributions = actions == COOPERATE
        return np.asarray(self.settings.multiplier * contributions.mean(axis=0) - contributions, np.float32)
