"""A negotiator that learns nothing."""

import numpy as np

from agent_node.dcl.action_plans import ActionPlans
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro.arrays import Bools, Ints


class Script:
    """Chooses at random for one epoch. An `always-defect` deviant defects, and commits to anything."""

    def __init__(self, seat: Seat, plans: ActionPlans, epoch: int) -> None:
        self._agent, self._plans = seat.agent, plans
        dice, shape = seat.dice("script", epoch), (seat.plan.game.steps, seat.plan.run.episodes)
        # Each is [seed, step, episode].
        self.proposals = dice.integers(plans.proposal_counts[seat.agent], *shape)
        self.commitments = dice.integers(2, *shape).astype(bool)
        self.fallbacks = dice.integers(plans.plan_counts[seat.agent], *shape)
        if seat.deviant == "always-defect":
            self.proposals[:] = self.fallbacks[:] = plans.defection(seat.agent)
            self.commitments[:] = True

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
