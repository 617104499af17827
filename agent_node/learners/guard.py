"""Wraps a user's learner, so that a mistake is named where it is made. The built-in ones go without."""

from typing import ClassVar

from agent_node.learners.base import Learner
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Figures, Floats, State
from quidpro.plugins.checks import expect_actions, expect_array, expect_figures, expect_state


class LearnerGuard(Learner):
    label: ClassVar[str]

    def act(self, rollout: Rollout, step: int) -> Array:
        actions = super().act(rollout, step)  # type: ignore[safe-super]
        valid = range(self.spaces.action_count)
        return expect_actions(f"{self.label}: act()", actions, self.seat.batch, valid, self.spaces.continuous)

    def values(self, rollout: Rollout, steps: slice) -> Floats:
        seeds, episodes = self.seat.batch
        axes = {"step + 1": steps.stop - steps.start + 1, "seed": seeds, "episode": episodes}
        return expect_array(f"{self.label}: values()", super().values(rollout, steps), axes)

    def update(self, rollout: Rollout) -> Figures:
        figures = super().update(rollout) or {}
        return expect_figures(f"{self.label}: update()", figures, len(self.seat.seeds))

    def state(self) -> State:
        return expect_state(f"{self.label}: state()", super().state(), len(self.seat.seeds))
