"""Settings of the network between agents."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from quidpro.settings.base import Probability, Settings

Shape = Literal["full", "ring", "regular", "star"]


class NetworkSettings(Settings):
    topology: Shape | str = "full"
    """Who is linked: full, ring, regular, star, an edge-list file, or links such as '0-1 1-2'."""
    degree: PositiveInt = 4
    """The links of each agent in a regular topology; with too few agents for that, all are linked."""
    window: PositiveInt | Literal["episode"] = 1
    """How many steps' messages share a frame."""
    loss: Probability = 0
    """The chance that a message between agents is lost."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        # A sweep over several topologies may name a degree, for the sake of one of them.
        if "degree" in self.model_fields_set and "topology" not in self.model_fields_set:
            raise ValueError("network.degree needs network.topology=regular")
        return self
