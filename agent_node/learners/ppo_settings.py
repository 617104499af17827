"""The settings of PPO, apart from it so that checking needs no torch."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.learners.settings import ActorCriticSettings
from quidpro.settings.base import Formerly, ForUpdate, Needs, Probability


class PpoSettings(ActorCriticSettings):
    lr: ForUpdate[PositiveFloat] = 3e-4
    """The actor's learning rate."""
    critic_lr: ForUpdate[PositiveFloat] = 1e-3
    """The critic's learning rate."""
    passes: ForUpdate[int] = Field(4, ge=1, le=1000)
    """Passes over each epoch's episodes."""
    minibatches: Annotated[ForUpdate[int], Formerly(1)] = Field(1, ge=1, le=1000)
    """Gradient steps in a pass, each on a random share of the steps, or with `gru` of the episodes."""
    clip: ForUpdate[PositiveFloat] = 0.2
    """How far an action's probability ratio may leave 1 before it stops being pushed."""
    normalise: ForUpdate[bool] = True
    """Whether each epoch's advantages are scaled to mean 0 and variance 1."""
    gae_lambda: ForUpdate[Probability] = 0.95
    """1 learns from whole returns; less leans on the critic."""
    entropy: ForUpdate[NonNegativeFloat] = 0.01
    """The weight of the policy's entropy."""
    decay_epochs: Annotated[ForUpdate[NonNegativeInt], Needs("entropy", other_than=0)] = 0
    """Epochs over which `entropy` falls in a line; 0 keeps it constant."""
    decay_to: Annotated[
        ForUpdate[Probability], Needs("decay_epochs", other_than=0), Needs("entropy", other_than=0)
    ] = 0.1
    """What is left of `entropy` after the decay."""
