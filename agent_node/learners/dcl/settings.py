"""The settings of the DCL learner. The defaults are the published ones."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from agent_node.learners.base import LearnerSettings


class DclSettings(LearnerSettings):
    needs_protocol = "dcl"

    estimator: Literal["authors", "lemma", "exact"] = "authors"
    """The losses of the authors' code, Lemma 5.1 as printed, or the expectation over one's own choices."""
    hidden: int = Field(8, ge=1, le=4096)
    """Units in each hidden layer."""
    layers: int = Field(2, ge=0, le=16)
    """Hidden layers in each of the four networks."""
    lr: PositiveFloat = 4e-4
    """Adam's learning rate for the three policies."""
    critic_lr: PositiveFloat = 7e-4
    """Adam's learning rate for the critic, and for the stand-ins of the others' critics."""
    stand_in_lr: PositiveFloat = 1e-2
    """Adam's learning rate for the stand-ins of the others' commitment policies."""
    max_grad_entry: PositiveFloat = 1
    """The bound on each entry of a gradient."""
    centre_returns: bool = False
    """Subtract each step's mean return from the critic's target."""
    incentive_weight: NonNegativeFloat = 1
    """λ, the weight of incentive compatibility."""
    entropy: NonNegativeFloat = 2
    """The first weight of a policy's entropy, which is divided by its number of choices."""
    final_entropy: NonNegativeFloat = 0.1
    """The weight that `entropy` falls to, in a line."""
    entropy_epochs: NonNegativeInt = 1900
    """Epochs over which `entropy` falls; 0 keeps it constant."""
    temperature: PositiveFloat = 1
    """The first temperature of the Gumbel-softmax."""
    temperature_epochs: NonNegativeInt = 180
    """Epochs over which `temperature` goes to 1; 0 keeps it constant."""
