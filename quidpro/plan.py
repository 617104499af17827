"""What every role is told about a run."""

import math
import operator
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from quidpro.settings import RunSettings, Settings
from quidpro.settings.base import Probability
from quidpro.settings.selection import selects

ENV = "env"
# The action of an agent that spends its turn on something outside the game, such as a gift.
IDLE = -1


class GameSpec(Settings):
    """All that an agent knows of the game. The tuples have an entry for each agent."""

    steps: PositiveInt
    gamma: Probability
    observation_sizes: tuple[PositiveInt, ...]
    observation_shapes: tuple[tuple[PositiveInt, ...], ...] | None = None
    """How the first features are laid out, where they are not a list. Planes are [plane, row, column]."""
    channels_last: bool = False
    """Whether a shape of three axes is [row, column, plane] instead."""
    observation_type: Literal["uint8", "float32"] = "uint8"
    action_counts: tuple[PositiveInt, ...]
    continuous: bool = False
    """Whether an action is that many numbers from −1 to 1, and not a choice among that many."""
    turn_based: bool = False
    """Whether agents take turns, and a mask that allows a single action stands for waiting."""
    local_neighbours: bool = False
    """Whether an agent's reach changes as the game goes on. Otherwise everyone is a neighbour."""
    public: bool = False
    """Whether all agents are given the same observation."""
    defections: tuple[NonNegativeInt, ...] | None = None
    """The action that gains at the others' cost, if any: a protocol may fine it, or deviants play it."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        sizes = self.observation_sizes
        covered = sizes if self.observation_shapes is None else list(map(math.prod, self.observation_shapes))
        if len(covered) != len(sizes) or any(map(operator.gt, covered, sizes, strict=True)):
            raise ValueError("observation_shapes needs a shape for each agent, within its observation_sizes")
        return self

    @model_validator(mode="after")
    def _check_defections(self) -> Self:
        actions, counts = self.defections, self.action_counts
        if actions is not None and self.continuous:
            raise ValueError("a game with continuous actions has no defections")
        if actions is not None and (
            len(actions) != len(counts) or any(map(operator.ge, actions, counts, strict=True))
        ):
            raise ValueError("defections must name one of its own actions for each agent")
        return self


class TransferTerms(Settings):
    """How the server moves rewards between the agents."""

    rules: tuple[str, ...]
    """The names of the rules of transfer. They count from 1, and 0 stands for none."""
    imposed: bool
    """Whether the one rule always holds. Otherwise the agents report what they agreed on."""
    practice: NonNegativeInt
    """For how many episodes, the last of each epoch, the server chooses the rule."""


class Plan(Settings):
    run: RunSettings
    game: GameSpec
    links: dict[str, tuple[str, ...]]
    """Every role, with those that it has a link to."""
    deal_steps: int = 0
    """How many steps a deal binds for, or 0 under a protocol that makes none."""
    transfers: TransferTerms | None = None
    """Null under a protocol whose transfers, if it has any, the server does not enforce."""
    lacking: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Told to the environment server alone: for each optional feature of the wire, the roles that lack it."""
    typed: tuple[str, ...] = Field((), exclude=True)
    """The keys that the user gave, for the run folder. Roles are not told."""

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.run.agents)))

    @property
    def third_parties(self) -> tuple[str, ...]:
        """The roles that are neither an agent nor the server, such as a mediator."""
        return tuple(role for role in self.links if role != ENV and not role.isdigit())

    @property
    def window(self) -> int:
        """The exchange window, in steps."""
        window = self.run.network.window
        return self.game.steps if window == "episode" else min(window, self.game.steps)

    @property
    def bargains(self) -> bool:
        """Whether the agents agree on a rule of transfer before each epoch."""
        return self.transfers is not None and not self.transfers.imposed

    @property
    def counted_episodes(self) -> int:
        """How many episodes, the first of each epoch, the figures cover. Any others are for practice."""
        return self.run.episodes - (self.transfers.practice if self.transfers else 0)

    def with_run(self, **settings: Any) -> Self:
        """A copy with other settings, which are neither checked nor followed by the rest of the plan."""
        return self.model_copy(update={"run": self.run.model_copy(update=settings)})

    def is_frozen(self, role: str) -> bool:
        """A borrowed third party stays as the frozen agents knew it."""
        if role.isdigit():
            return selects(self.run.frozen, int(role))
        return self.run.frozen is not None and role in self.run.prior_epochs

    def stage(self, epoch: int, role: str = ENV) -> int:
        """The epoch that a role's schedules and phases go by. They stand still while it does not learn."""
        prior = self.run.prior_epochs.get(role, 0)
        return max(1, prior) if self.is_frozen(role) else prior + (self.run.trained_for or epoch)

    def peers(self, role: str) -> tuple[str, ...]:
        """The agents that a role has a link to, in their order."""
        return tuple(peer for peer in self.links[role] if peer.isdigit())
