"""What the environment server needs of a game."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import Field

from env_server.games.board import Board
from quidpro.arrays import Array, Bools, Figures, Floats, Ints
from quidpro.dice import Dice
from quidpro.plan import GameSpec
from quidpro.settings import Settings

MAX_STEPS = 100_000


class GameSettings(Settings):
    steps: int = Field(150, ge=1, le=MAX_STEPS)
    """The longest that an episode lasts."""
    gamma: float = Field(0.95, ge=0, le=1)
    """The discount factor."""


@dataclass(slots=True)
class Outcome:
    """What a step did, as [agent, seed, episode]. The server adds the truncation at `steps`."""

    rewards: Floats
    terminated: Bools | None = None
    truncated: Bools | None = None


class Game(ABC):
    """All seeds' episodes in lock step. Finished episodes go on being stepped; the server masks them."""

    Settings: ClassVar[type[GameSettings]] = GameSettings
    # Figures that get a curve in plots. Headlines also come first in metrics.csv.
    headlines: ClassVar[tuple[str, ...]] = ()
    curves: ClassVar[tuple[str, ...]] = ()
    # The keys that change what an observation means, so that a trained policy is refused under other values.
    observation_keys: ClassVar[tuple[str, ...]] = ()
    spec: GameSpec
    # How many cores the game may keep busy. The server sets it before `set_up`.
    cores = 1

    def __init__(self, settings: Any, agents: int | None) -> None:
        """`agents` is None for the game's usual number. Raises `BadInput` for what cannot be played."""
        self.settings = settings

    def set_up(self, dice: Dice) -> None:  # noqa: B027
        """Runs once, before the first `reset`, with dice that are the same after every restart."""

    @abstractmethod
    def reset(self, dice: Dice, episodes: int) -> None:
        """Starts that many episodes for each seed of the dice."""

    @abstractmethod
    def observe(self) -> Sequence[Array] | Array:
        """For each agent, a new array [seed, episode, feature]."""

    @abstractmethod
    def step(self, actions: Array) -> Outcome:
        """Plays `actions`, [agent, seed, episode]. Any of them may be `IDLE`.

        Continuous ones are [agent, seed, episode, dimension], with zeros where an agent has none.
        """

    def expected_rewards(self, actions: Ints) -> Floats:
        """For joint actions at the first step, if it is always the same. Both are [agent, ...]."""
        raise NotImplementedError("the game does not define expected_rewards()")

    def action_masks(self) -> Sequence[Bools] | Bools | None:
        """For each agent, [seed, episode, action]: what it may choose in the next step. None allows all."""
        return None

    def playing_agents(self) -> Bools | None:
        """[agent, seed, episode]: who is in the game for the next step. None means everyone.

        An agent that has ended plays again if this turns from false to true while its episode goes on.
        """
        return None

    def neighbours(self) -> Bools | None:
        """[agent, other, seed, episode]: who was within whose reach, if the spec has local neighbours."""
        return None

    def board(self, seed: int, episode: int) -> Board | None:
        """One episode as it stands, for traces and GIFs, if the game has a grid. `seed` counts from 0."""
        return None

    def figures(self) -> Figures:
        """The game's own measures of the episodes since `reset`."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Releases what `set_up` and `reset` took."""
