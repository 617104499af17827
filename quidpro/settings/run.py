"""The top-level settings of a run."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt

from quidpro.settings.base import Formerly, Needs, Settings
from quidpro.settings.drift import DriftSettings
from quidpro.settings.hosting import HostingSettings
from quidpro.settings.network import NetworkSettings
from quidpro.settings.selection import Selection
from quidpro.settings.transport import TransportSettings

MAX_AGENTS = 256
MAX_SEEDS = 10_000


class Choice(Settings):
    """A game, protocol or learner, with the settings that its own class checks."""

    model_config = ConfigDict(extra="allow")

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class AgentSettings(Settings):
    """What one agent of a mixed population uses in place of the run's protocol and learner."""

    protocol: Choice
    learner: Choice


class ExperimentSettings(Settings):
    """Everything that decides the results."""

    game: Choice
    """The game; by default coin."""
    agents: int = Field(ge=2, le=MAX_AGENTS)
    """The number of agents; by default the game's."""
    protocol: Choice
    """What the agents say to each other; by default the game's: si-mate, mate or dcl."""
    learner: Choice
    """How the agents learn; by default the protocol's."""
    profile: Literal["paper", "tuned"] = "paper"
    """Published hyperparameters, or the best known. Explicit keys win over both."""
    epochs: int = Field(ge=1, le=10**9)
    """Batches of episodes, with one update after each; by default the profile's."""
    episodes: int = Field(ge=1, le=10**9)
    """Episodes in an epoch; by default the profile's."""
    seeds: int = Field(1, ge=1, le=MAX_SEEDS)
    """How many independent repetitions share the processes."""
    seed: int = Field(0, ge=0, lt=2**62)
    """The first seed."""
    history: int = Field(1, ge=1, le=1000)
    """How many of its latest observations a policy sees, with the actions between them."""
    learn: bool = True
    """Whether the agents update their policies."""
    frozen: Annotated[Selection, Formerly(None)] = None
    """The agents that learn nothing while the others do, such as 1 or '1-3'."""
    selfish: Annotated[Selection, Formerly(None)] = None
    """The agents that learn for their own payoff alone, whatever tokens they get, such as 0 or '1-3'."""
    prior_epochs: Annotated[dict[str, PositiveInt], Formerly({})] = Field(default_factory=dict)
    """Set by `borrow`: how long each borrowed role had trained, which is where its schedules go on."""
    trained_for: PositiveInt | None = None
    """Set by `quidpro eval`: the agents' last epoch of training, at which schedules and phases stay."""
    drift: DriftSettings = DriftSettings()
    network: NetworkSettings = NetworkSettings()
    deviants: dict[NonNegativeInt, str] = Field(default_factory=dict)
    """A named misbehaviour for an agent, such as `deviants.0=silent`."""
    population: dict[NonNegativeInt, AgentSettings] = Field(default_factory=dict)
    """Settings of one agent alone, such as `population.0.learner.lr=0.01`."""

    @property
    def all_seeds(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def member(self, agent: int) -> AgentSettings:
        return self.population.get(agent) or AgentSettings(protocol=self.protocol, learner=self.learner)


class TraceSettings(Settings):
    epochs: Selection = None
    """Epochs whose messages are written to trace/, such as 1 or '1-3 5000'."""
    episodes: Annotated[Selection, Needs("epochs", other_than=None)] = None
    """The episodes to trace, from 0; by default the first."""
    seeds: Annotated[Selection, Needs("epochs", other_than=None)] = None
    """The seeds to trace; by default the first."""


class RunSettings(HostingSettings, TransportSettings, ExperimentSettings):
    timeout_s: float = Field(30, ge=1, le=10**7)
    """How long a silent role is waited for."""
    checkpoint_s: float = Field(20, ge=0)
    """Seconds between checkpoints."""
    recoveries: NonNegativeInt = 3
    """How often a run goes back to its last checkpoint after losing a role."""
    tensorboard: bool = False
    """Also log the figures for TensorBoard."""
    trace: TraceSettings = TraceSettings()
