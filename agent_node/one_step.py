"""Exact payoffs in a game of one step, for one seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent_node.learners.base import Learner
from agent_node.rollout import Rollout
from quidpro.arrays import Array
from quidpro.transfer_rules import Rule

# More joint choices than this are too many to list.
MAX_JOINT_CHOICES = 2**18


class Payoffs(NamedTuple):
    """What an agent expects as it was trained, and from its best response to the others."""

    trained: float
    best: float


@dataclass(frozen=True)
class OneStepGame:
    # What each agent sees, [feature].
    observations: Sequence[Array]
    # [agent, agent 0's action, agent 1's action, ...]
    rewards: Array

    def action_values(self, policies: Sequence[Array]) -> list[Array]:
        """For each agent, the expected reward of each of its actions, given the others' chances."""
        return [given_own_choice(table, policies, agent) for agent, table in enumerate(self.rewards)]

    def with_transfers(self, rule: Rule) -> OneStepGame:
        """The same game, if a rule of transfer holds."""
        rewards = self.rewards.reshape(len(self.rewards), 1, -1)
        paid = rewards + rule(rewards, np.ones(rewards.shape, bool))
        return OneStepGame(self.observations, paid.reshape(self.rewards.shape))

    def payoffs(self, policies: Sequence[Array]) -> list[Payoffs]:
        values = zip(policies, self.action_values(policies), strict=True)
        return [Payoffs(float(policy @ own), own.max()) for policy, own in values]


def given_own_choice(table: Array, policies: Sequence[Array], agent: int) -> Array:
    """[choice]: the mean of a table with an axis for each agent, over the choices of all but one."""
    table = np.moveaxis(table, agent, 0)
    for other in reversed(range(len(policies))):
        if other != agent:
            table = table @ policies[other]
    return table


def first_policy(learner: Learner, observation: Array) -> Array:
    """[action]: a learner's chances at the first step of an episode."""
    rollout = Rollout(learner.seat, learner.spaces, 1, "float32")
    rollout.see(0, observation)
    learner.begin(rollout)
    return normalised(learner.probabilities(rollout, 0)[0, 0])


def normalised(chances: Array) -> Array:
    """In double precision, so that rounding does not pass for a gain."""
    chances = chances.astype(float)
    return np.asarray(chances / chances.sum())
