"""Negotiators that learn nothing."""

import numpy as np

from agent_node.dcl.action_plans import ActionPlans
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Bools, Ints


class Script:
    """Makes the same choices whatever it hears, as far as the game's masks allow."""

    # Each is [seed, step, episode].
    proposals: Ints
    commitments: Bools
    fallbacks: Ints

    def __init__(self, seat: Seat, plans: ActionPlans) -> None:
        self._agent, self._plans = seat.agent, plans

    def propose(self, rollout: Rollout, step: int) -> Ints:
        return self._allowed(self.proposals[:, step], self._plans.proposal_counts, rollout, step)

    def commit(self, rollout: Rollout, step: int, terms: Ints) -> Bools:
        return self.commitments[:, step]

    def act(self, rollout: Rollout, step: int) -> Ints:
        return self._allowed(self.fallbacks[:, step], self._plans.plan_counts, rollout, step)

    def _allowed(self, choices: Ints, counts: Ints, rollout: Rollout, step: int) -> Ints:
        """A forbidden choice gives way to the next that is allowed."""
        if rollout.allowed is None:
            return choices
        distances = (np.arange(count := counts[self._agent]) - choices[..., None]) % count
        return self._plans.best(self._agent, -distances.astype(float), rollout.allowed[step])


class AlwaysDefect(Script):
    """Proposes and plays defection, and commits to anything."""

    def __init__(self, seat: Seat, plans: ActionPlans) -> None:
        super().__init__(seat, plans)
        shape = (len(seat.seeds), seat.plan.game.steps, seat.plan.run.episodes)
        self.proposals = self.fallbacks = np.full(shape, plans.defection(seat.agent))
        self.commitments = np.ones(shape, bool)


class Random(Script):
    """Makes each of its three decisions at random, for one epoch."""

    def __init__(self, seat: Seat, plans: ActionPlans, epoch: int) -> None:
        super().__init__(seat, plans)
        dice, shape = seat.dice("script", epoch), (seat.plan.game.steps, seat.plan.run.episodes)
        self.proposals = dice.integers(plans.proposal_counts[seat.agent], *shape)
        self.commitments = dice.integers(2, *shape).astype(bool)
        self.fallbacks = dice.integers(plans.plan_counts[seat.agent], *shape)
