"""A learner that does not learn, for baselines and for measuring traffic."""

import numpy as np

from agent_node.learners.base import Learner
from agent_node.learners.sampling import Sampler
from agent_node.learners.settings import UniformSettings
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Floats


class Uniform(Learner):
    Settings = UniformSettings

    def begin(self, rollout: Rollout) -> None:
        if self.spaces.continuous:
            self._dice = self.seat.dice("actions", rollout.epoch)
        else:
            self._sampler = Sampler(self.seat, rollout, self.spaces.action_count)
            self._logits = np.zeros((*self.seat.batch, self.spaces.action_count), np.float32)

    def act(self, rollout: Rollout, step: int) -> Array:
        if self.spaces.continuous:
            return 2 * self._dice.uniform(self.seat.batch[1], self.spaces.action_count) - 1
        return self._sampler.sample(step, self._logits)

    def probabilities(self, rollout: Rollout, step: int) -> Floats:
        count = self.spaces.action_count
        return np.full((*self.seat.batch, count), 1 / count, np.float32)
