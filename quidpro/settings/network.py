"""Settings of the network between agents."""

from typing import Literal

from pydantic import PositiveInt

from quidpro.settings.base import Probability, Settings


class NetworkSettings(Settings):
    window: PositiveInt | Literal["episode"] = 1
    """How many steps' messages share a frame."""
    loss: Probability = 0
    """The chance that a message between agents is lost."""
