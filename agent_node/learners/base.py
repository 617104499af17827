"""What an agent needs of its learner."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro import settings
from quidpro.arrays import Figures, Floats, Ints, State


class LearnerSettings(settings.Settings):
    # Whether a seed's results are the same to the bit whatever other seeds share its stack.
    # Only then does `transport=memory` deal the seeds out to several cores.
    separable: ClassVar[bool] = False
    # The protocol that the learner cannot do without, if there is one.
    needs_protocol: ClassVar[str | None] = None


class Learner(ABC):
    """A stack of independent policies, one for each seed."""

    Settings: ClassVar[type[settings.Settings]] = LearnerSettings

    def __init__(self, settings: Any, seat: Seat, spaces: Spaces) -> None:
        self.settings, self.seat, self.spaces = settings, seat, spaces

    def begin(self, rollout: Rollout) -> None:  # noqa: B027
        """New episodes are about to start."""

    @abstractmethod
    def act(self, rollout: Rollout, step: int) -> Ints:
        """An action for each [seed, episode], given `rollout.observations[step]`."""

    def values(self, rollout: Rollout, steps: slice) -> Floats:
        """[step, seed, episode]: V before each of the steps, and after the last. Zero without a critic."""
        return np.zeros((steps.stop - steps.start + 1, *self.seat.batch), np.float32)

    def update(self, rollout: Rollout) -> Figures:
        """Learns from `rollout.shaped`. Returns columns for metrics.csv, which hold the agents' mean."""
        return {}

    def state(self) -> State:
        """What carries over to the next epoch, for checkpoints."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Takes back what `state` returned."""
