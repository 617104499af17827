"""The settings of the built-in learners, apart from them so that checking needs no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from agent_node.learners.base import LearnerSettings
from agent_node.networks.settings import NETWORKS, NeuralSettings
from agent_node.seat import Spaces
from quidpro.arrays import FLOAT_BYTES
from quidpro.plan import Plan
from quidpro.settings.base import Formerly, ForUpdate, Needs, Probability

_BUILT_IN = Needs("network", among=tuple(NETWORKS))


class UniformSettings(LearnerSettings):
    separable = continuous = True


class ActorCriticSettings(NeuralSettings):
    separable = continuous = True

    hidden: Annotated[int, _BUILT_IN, Needs("layers", other_than=0)] = Field(64, ge=1, le=4096)
    """Units in each hidden layer."""
    layers: Annotated[int, _BUILT_IN] = Field(2, ge=0, le=16)
    """Hidden layers in the actor, and in the critic."""
    activation: Annotated[Literal["elu", "relu"], _BUILT_IN, Needs("layers", other_than=0)] = "elu"
    """The hidden layers' nonlinearity."""
    lr: ForUpdate[PositiveFloat] = 1e-3
    """Adam's learning rate."""
    max_grad_norm: ForUpdate[PositiveFloat] = 1
    """The norm to which each network's gradient is clipped."""
    gae_lambda: ForUpdate[Probability] = 1
    """1 learns from whole returns; less leans on the critic."""
    normalise: Annotated[ForUpdate[bool], Formerly(False)] = False
    """Whether each epoch's advantages are scaled to mean 0 and variance 1."""
    entropy: ForUpdate[NonNegativeFloat] = 0
    """The weight of the policy's entropy."""
    decay_epochs: ForUpdate[NonNegativeInt] = 0
    """Epochs over which `lr` and `entropy` fall in a line; 0 keeps them constant."""
    decay_to: Annotated[ForUpdate[Probability], Needs("decay_epochs", other_than=0)] = 0.1
    """What is left of `lr` and `entropy` after the decay."""

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.layers < (fewest := {"cnn": 2, "gru": 1}.get(self.network, 0)):
            raise ValueError(f"network={self.network} needs layers={fewest} or more")
        return self

    def memory_bytes(self, plan: Plan, spaces: Spaces) -> tuple[int, int]:
        state, update = super().memory_bytes(plan, spaces)
        if self.network != "gru":
            return state, update
        # The last hidden layer has two more shares of its inputs and three of its state, in both networks.
        below = self.hidden if self.layers > 1 else spaces.observation_size
        weights = 2 * FLOAT_BYTES * self.hidden * (2 * (below + 1) + 3 * (self.hidden + 1))
        # A pass keeps the gates, the shares and their gradients.
        gates = (plan.game.steps + 1) * plan.run.episodes * FLOAT_BYTES * 12 * self.hidden
        return state + 3 * weights, update + gates
