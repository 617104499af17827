"""LIO's settings, apart from its networks so that checking needs no torch."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from quidpro.settings import Settings
from quidpro.settings.base import ForUpdate, Needs


class LioSettings(Settings):
    max_incentive: float = Field(2, gt=0, le=1e6)
    """The most that an agent gives one neighbour in a step, R_max."""
    cost: ForUpdate[NonNegativeFloat] = 1e-4
    """The weight of the incentives given, in the giver's loss."""
    lr: ForUpdate[PositiveFloat] = 1e-3
    """Adam's learning rate for the incentive network."""
    hidden: Annotated[int, Needs("layers", other_than=0)] = Field(64, ge=1, le=4096)
    """Units in each hidden layer of the incentive network."""
    layers: int = Field(2, ge=0, le=16)
    """Hidden layers in the incentive network."""
    alternate: ForUpdate[bool] = True
    """Whether policies learn only in odd epochs, as published. Incentives always learn in even ones."""
