"""What an agent needs of its learner."""

import itertools
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro import settings
from quidpro.arrays import FLOAT_BYTES, Array, Figures, Floats, State
from quidpro.plan import Plan


class LearnerSettings(settings.Settings):
    # Whether a seed's results are the same to the bit whatever other seeds share its stack.
    # Only then does `transport=memory` spread the seeds over several cores.
    separable: ClassVar[bool] = False
    # Whether the learner can also take continuous actions.
    continuous: ClassVar[bool] = False
    # The protocol that the learner cannot do without, if there is one.
    needs_protocol: ClassVar[str | None] = None

    def memory_bytes(self, plan: Plan, spaces: Spaces) -> tuple[int, int]:
        """For one seed, the size of the learner's state and of what it holds only during an update."""
        inputs, actions = spaces.observation_size, spaces.action_count
        if not (weights := self.weight_bytes(inputs, actions, 1)):
            return 0, 0
        # Adam keeps two moments. A pass over the epoch keeps inputs, activations and their gradients.
        row = FLOAT_BYTES * (inputs + 2 * vars(self)["hidden"] * vars(self)["layers"] + 4 * actions)
        return 3 * weights, (plan.game.steps + 1) * plan.run.episodes * row

    def weight_bytes(self, inputs: int, *outputs: int) -> int:
        """The size of a perceptron for each number of outputs, or 0 without `hidden` and `layers`."""
        hidden, layers = vars(self).get("hidden"), vars(self).get("layers")
        if not (isinstance(hidden, int) and isinstance(layers, int)):
            return 0
        networks = ([inputs, *[hidden] * layers, last] for last in outputs)
        return FLOAT_BYTES * sum((i + 1) * o for sizes in networks for i, o in itertools.pairwise(sizes))

    @property
    def needs_trial(self) -> bool:
        """Whether only building the learner can tell if it works. A run then does so before it starts."""
        return False


class Learner(ABC):
    """A stack of independent policies, one for each seed."""

    Settings: ClassVar[type[settings.Settings]] = LearnerSettings

    def __init__(self, settings: Any, seat: Seat, spaces: Spaces) -> None:
        self.settings, self.seat, self.spaces = settings, seat, spaces

    def begin(self, rollout: Rollout) -> None:  # noqa: B027
        """New episodes are about to start."""

    @abstractmethod
    def act(self, rollout: Rollout, step: int) -> Array:
        """An action for each [seed, episode], given `rollout.observations[step]`."""

    def probabilities(self, rollout: Rollout, step: int) -> Floats:
        """[seed, episode, action]: the chances with which `act` would choose where nothing is forbidden."""
        raise NotImplementedError("the learner does not define probabilities()")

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
