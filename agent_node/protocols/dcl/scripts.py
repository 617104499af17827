"""Negotiators that learn nothing."""

import numpy as np

from agent_node.plans import Plans
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Bools, Ints


class AlwaysDefect:
    """Proposes and plays defection, and commits to anything."""

    def __init__(self, seat: Seat, plans: Plans) -> None:
        self._plan = np.full(seat.batch, plans.defection(seat.agent))

    def propose(self, rollout: Rollout, step: int) -> Ints:
        return self._plan

    def commit(self, rollout: Rollout, step: int, terms: Ints) -> Bools:
        return np.ones(self._plan.shape, bool)

    def act(self, rollout: Rollout, step: int) -> Ints:
        return self._plan


class Random:
    """Makes each of its three decisions uniformly at random, for one epoch."""

    def __init__(self, seat: Seat, plans: Plans, epoch: int) -> None:
        dice, shape = seat.dice("script", epoch), (seat.plan.game.steps, seat.plan.run.episodes)
        self._proposals = dice.integers(plans.proposal_counts[seat.agent], *shape)
        self._commitments = dice.integers(2, *shape).astype(bool)
        self._plans = dice.integers(plans.plan_counts[seat.agent], *shape)

    def propose(self, rollout: Rollout, step: int) -> Ints:
        return self._proposals[:, step]

    def commit(self, rollout: Rollout, step: int, terms: Ints) -> Bools:
        return self._commitments[:, step]

    def act(self, rollout: Rollout, step: int) -> Ints:
        return self._plans[:, step]
