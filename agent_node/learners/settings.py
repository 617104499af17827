"""The settings of the built-in learners, apart from them so that checking needs no torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.learners.base import LearnerSettings
from quidpro.settings.base import Formerly, Probability


class UniformSettings(LearnerSettings):
    separable = True


class ActorCriticSettings(LearnerSettings):
    separable = True

    hidden: int = Field(64, ge=1, le=4096)
    """Units in each hidden layer."""
    layers: int = Field(2, ge=0, le=16)
    """Hidden layers in the actor, and in the critic."""
    activation: Literal["elu", "relu"] = "elu"
    """The hidden layers' nonlinearity."""
    lr: PositiveFloat = 1e-3
    """Adam's learning rate."""
    max_grad_norm: PositiveFloat = 1
    """The norm to which each network's gradient is clipped."""
    gae_lambda: Probability = 1
    """1 learns from whole returns; less leans on the critic."""
    normalise: Annotated[bool, Formerly(False)] = False
    """Whether each epoch's advantages are scaled to mean 0 and variance 1."""
    entropy: NonNegativeFloat = 0
    """The weight of the policy's entropy."""
    decay_epochs: NonNegativeInt = 0
    """Epochs over which `lr` and `entropy` fall in a line; 0 keeps them constant."""
    decay_to: Probability = 0.1
    """What is left of `lr` and `entropy` after the decay."""
