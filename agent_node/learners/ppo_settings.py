"""The settings of PPO, apart from it so that checking needs no torch."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.learners.settings import ActorCriticSettings
from quidpro.settings.base import Probability


class PpoSettings(ActorCriticSettings):
    lr: PositiveFloat = 3e-4
    """The actor's learning rate."""
    critic_lr: PositiveFloat = 1e-3
    """The critic's learning rate."""
    passes: int = Field(4, ge=1, le=1000)
    """Gradient steps on each epoch's episodes."""
    clip: PositiveFloat = 0.2
    """How far an action's probability ratio may leave 1 before it stops being pushed."""
    normalise: bool = True
    """Whether each epoch's advantages are scaled to mean 0 and variance 1."""
    gae_lambda: Probability = 0.95
    """1 learns from whole returns; less leans on the critic."""
    entropy: NonNegativeFloat = 0.01
    """The weight of the policy's entropy."""
    decay_epochs: NonNegativeInt = 0
    """Epochs over which `entropy` falls in a line; 0 keeps it constant."""
    decay_to: Probability = 0.1
    """What is left of `entropy` after the decay."""
