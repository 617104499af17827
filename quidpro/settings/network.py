"""Settings of the network between agents."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from quidpro.settings.base import Formerly, Needs, Probability, Settings
from quidpro.settings.selection import ALL, Selection, selects

NamedTopology = Literal["full", "ring", "regular", "star"]

_DELAYED = Needs("delay_ms", other_than=0, unless=("network.stragglers.delay_ms",))


class LinkFault(Settings):
    """Links that are down for some epochs. It is in force once either setting is given."""

    agents: Selection = None
    epochs: Selection = None

    def is_active(self, epoch: int) -> bool:
        return bool(self.agents or self.epochs) and selects(self.epochs or ALL, epoch)

    def includes(self, role: str) -> bool:
        return self.agents in (None, ALL) or (role.isdigit() and selects(self.agents, int(role)))


class Partition(LinkFault):
    agents: Selection = None
    """Agents that can reach each other but none of the rest, such as 0-1."""
    epochs: Selection = None
    """When the partition holds, such as 100-200; by default always."""


class Outage(LinkFault):
    agents: Selection = None
    """Agents that can reach no other, such as '0 3'; with only the epochs given, all."""
    epochs: Selection = None
    """When the outage holds, such as 100-200; by default always."""


class Stragglers(Settings):
    agents: Annotated[Selection, Needs("delay_ms", other_than=0), Formerly(None)] = None
    """Agents whose messages take longer than the others', such as '0 3'."""
    delay_ms: Annotated[NonNegativeFloat, Needs("agents", other_than=None), Formerly(0)] = 0
    """How much longer each message from a straggler is held up."""

    def delay_of(self, role: str) -> float:
        return self.delay_ms if self.agents and role.isdigit() and selects(self.agents, int(role)) else 0


class NetworkSettings(Settings):
    topology: NamedTopology | str = "full"
    """Who is linked: full, ring, regular, star, an edge-list file, or links such as '0-1 1-2'."""
    degree: Annotated[PositiveInt, Needs("topology", "regular")] = 4
    """The links of each agent in a regular topology; with too few agents for the default, all are linked."""
    window: PositiveInt | Literal["episode"] = 1
    """How many steps' messages share a frame."""
    loss: Probability = 0
    """The chance that a message between agents is lost."""
    burst: Annotated[float | None, Needs("loss", other_than=0)] = Field(None, ge=1)
    """Makes the losses come in bursts that last this many steps on average."""
    delay_ms: NonNegativeFloat = 0
    """How long a message between agents is held up, on average."""
    jitter_ms: Annotated[NonNegativeFloat, Needs("delay_ms", other_than=0)] = 0
    """Each delay is drawn uniformly from within this much of the average."""
    deadline_ms: Annotated[NonNegativeFloat | None, _DELAYED] = None
    """A message whose delay is longer is lost."""
    stragglers: Stragglers = Stragglers()
    env_delay_ms: Annotated[NonNegativeFloat, Formerly(0)] = 0
    """How long an action takes to reach the environment server, and an observation to come back."""
    bandwidth_mbps: Annotated[float | None, Formerly(None)] = Field(None, ge=1e-6)
    """The rate of each role's uplink in Mbit/s, which all its links share; by default there is no limit."""
    partition: Partition = Partition()
    outage: Outage = Outage()

    @property
    def longest_wait_ms(self) -> float:
        longest = self.delay_ms + self.jitter_ms + self.stragglers.delay_ms
        return longest if self.deadline_ms is None else min(longest, self.deadline_ms)

    @field_validator("topology", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        """Python and YAML may give a path, or the links as a list of pairs."""
        if isinstance(given, list | tuple):
            pairs = (link if isinstance(link, list | tuple) else [link] for link in given)
            return " ".join("-".join(map(str, pair)) for pair in pairs)
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.burst and self.burst / (self.burst + 1) < self.loss < 1:
            raise ValueError(
                f"bursts of {self.burst:g} steps cannot take {self.loss:g} of the messages; "
                "raise network.burst or lower network.loss"
            )
        if self.jitter_ms > self.delay_ms:
            raise ValueError("network.jitter_ms cannot exceed network.delay_ms, as no delay is negative")
        if self.partition.epochs and not self.partition.agents:
            raise ValueError("network.partition.epochs needs network.partition.agents, one side of it")
        return self
