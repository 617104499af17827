"""Coin (Lerer and Peysakhovich 2017), with the rules of MATE's experiments."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from env_server.games.base import Game, GameSettings, Outcome
from env_server.games.board import Board, Item
from quidpro.arrays import Array, Figures, Ints, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.lazy import LazyModule
from quidpro.plan import GameSpec
from quidpro.settings.base import Formerly

# Numba takes half a second to import, and the orchestrator needs only the spec.
if TYPE_CHECKING:
    from env_server.games import coin_rules
else:
    coin_rules = LazyModule("env_server.games.coin_rules")

# North, south, west and east, as (row, column). The last entry is where `IDLE` points.
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])


class Coin(Game):
    """Whoever reaches the coin gets 1, and its owner loses 2 for every collector but itself."""

    class Settings(GameSettings):
        size: int | None = Field(None, ge=2, le=64)
        """The side of the board; by default it grows with the number of agents."""
        view: Annotated[Literal["fixed", "centred"], Formerly("fixed")] = "fixed"
        """Whether an agent sees the others and the coin where they are on the board, or around itself."""

    headlines = ("own_coin_rate",)
    # Two views of boards of different sizes can be equally large.
    observation_keys = ("game.view",)

    def __init__(self, settings: Settings, agents: int | None) -> None:
        agents = agents or 2
        size = settings.size or max(min(agents + 1, 7), math.ceil(math.sqrt(2 * agents + 2)))
        super().__init__(settings.model_copy(update={"size": size}), agents)
        self.cells = size * size
        if self.cells <= agents:
            raise BadInput(f"game.size: {agents} agents and a coin do not fit on {size} × {size} cells")
        self._centred = settings.view == "centred"
        side = 2 * size - 1 if self._centred else size
        # A subclass may give its spec another size, to add to the planes.
        self._view_size = 4 * side * side
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(self._view_size,) * agents,
            observation_shapes=((4, side, side),) * agents,
            action_counts=(4,) * agents,
        )
        places = np.stack(np.divmod(np.arange(self.cells), size), axis=-1)
        self._destinations = np.clip(places[:, None] + MOVES, 0, size - 1) @ (size, 1)
        # Where each cell lies in a plane, if the board is in the plane's top left corner.
        self._in_plane = places @ (side, 1)

    def reset(self, dice: Dice, episodes: int) -> None:
        agents, steps = len(self.spec.action_counts), self.spec.steps
        shuffled = dice.uniform(episodes, self.cells).argsort(kind="stable").transpose(2, 0, 1)
        self.positions, self.coin = shuffled[:agents].copy(), shuffled[agents].copy()
        self.owner = dice.integers(agents, episodes)
        # Where the coin would go and whose it would be, if it were taken at each step.
        respawns = [
            1 + dice.integers(self.cells - 1, steps, episodes),
            dice.integers(agents, steps, episodes),
        ]
        self._respawns = iter(np.transpose(respawns, (2, 0, 1, 3)))
        self._pickups = np.zeros((2, len(self.coin)), int)

    def observe(self) -> Array:
        planes = np.zeros((*self.positions.shape, self._view_size), np.uint8)
        coin_rules.mark(self.positions, self.coin, self.owner, self._in_plane, self._centred, planes)
        return planes

    def step(self, actions: Ints) -> Outcome:
        positions = np.ascontiguousarray(self._destinations[self.positions, actions])
        # The kernels check no bounds.
        if positions.shape != self.positions.shape:
            raise ValueError(f"the actions are {list(np.shape(actions))}, not {list(self.positions.shape)}")
        # New arrays, so that a subclass can compare them with those from before the step.
        self.positions, self.coin, self.owner = positions, self.coin.copy(), self.owner.copy()
        respawn, rewards = next(self._respawns), np.empty(self.positions.shape, np.float32)
        coin_rules.collect(self.positions, self.coin, self.owner, respawn, self.cells, self._pickups, rewards)
        return Outcome(rewards)

    def board(self, seed: int, episode: int) -> Board:
        size, at = self.settings.size, np.s_[..., seed, episode]
        coin = Item(look="coin", cell=divmod(int(self.coin[at]), size), owner=int(self.owner[at]))
        agents = [divmod(cell, size) for cell in self.positions[at].tolist()]
        return Board(size=(size, size), agents=agents, frozen=[], items=[coin])

    def figures(self) -> Figures:
        return {"own_coin_rate": ratio(self._pickups[1], self._pickups[0])}
