"""A game and a learner that follow a script, so that whole runs can be worked by hand."""

import json

import numpy as np

from env_server.games.base import Game, GameSettings, Outcome
from quidpro import GameSpec, Learner


class Script(Game):
    """Pays `rewards[agent][step]`, whatever is played. The observation is the agent's value."""

    class Settings(GameSettings):
        rewards: list[list[float]]
        values: list[list[float]]
        # The step that ends the episode by the game's rules, if any.
        terminal: int | None = None

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        agents = len(settings.rewards)
        self.spec = GameSpec(
            steps=len(settings.rewards[0]),
            gamma=settings.gamma,
            observation_sizes=(1,) * agents,
            observation_type="float32",
            action_counts=(1,) * agents,
        )

    def reset(self, dice, episodes):
        self._step, self._ones = 0, np.ones((len(dice.generators), episodes), np.float32)

    def observe(self):
        return [(self._ones * row[self._step])[..., None] for row in self.settings.values]

    def step(self, actions):
        rewards = np.array([self._ones * row[self._step] for row in self.settings.rewards])
        self._step += 1
        return Outcome(rewards, terminated=np.full(rewards.shape, self._step - 1 == self.settings.terminal))


class Reader(Learner):
    """Takes its observation for its value, and keeps the rollout for a test to look at."""

    def act(self, rollout, step):
        self.rollout = rollout
        return np.zeros(self.seat.batch, int)

    def values(self, rollout, steps):
        return rollout.observations[steps.start : steps.stop + 1, ..., 0]


class Cooperator(Learner):
    def act(self, rollout, step):
        return np.zeros(self.seat.batch, int)

    def probabilities(self, rollout, step):
        return np.broadcast_to([1.0, 0.0], (*self.seat.batch, 2))


def script(rewards, values, gamma):
    """The settings, as typed, that play a script."""
    rewards, values = (json.dumps(table, separators=(",", ":")) for table in (rewards, values))
    return (
        f"game={__name__}:Script learner={__name__}:Reader "
        f"game.rewards={rewards} game.values={values} game.gamma={gamma}"
    )
