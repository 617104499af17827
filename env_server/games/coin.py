"""Coin (Lerer and Peysakhovich 2017), with the rules of MATE's experiments."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from env_server.games.base import Game, GameSettings, Outcome
from env_server.games.board import Board, Item
from quidpro.arrays import Array, Figures, Ints, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec
from quidpro.settings.base import Formerly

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
        self._plane = side * side
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(4 * self._plane,) * agents,
            observation_shapes=((4, side, side),) * agents,
            action_counts=(4,) * agents,
        )
        places = np.stack(np.divmod(np.arange(self.cells), size), axis=-1)
        self._destinations = np.clip(places[:, None] + MOVES, 0, size - 1) @ (size, 1)
        # Where each cell lies in a plane, if the board is in the plane's top left corner.
        self._in_plane = places @ (side, 1)
        self._agents = np.arange(agents).reshape(-1, 1, 1)
        # [observer, agent, 1, 1]
        self._others = self._agents[:, None] != self._agents

    def reset(self, dice: Dice, episodes: int) -> None:
        agents, steps = len(self._agents), self.spec.steps
        shuffled = dice.uniform(episodes, self.cells).argsort(kind="stable").transpose(2, 0, 1)
        self.positions, self.coin = shuffled[:agents].copy(), shuffled[agents].copy()
        self.owner = dice.integers(agents, episodes)
        # Where the coin would go and whose it would be, if it were taken at each step.
        jumps = 1 + dice.integers(self.cells - 1, steps, episodes).swapaxes(0, 1)
        self._respawns = zip(jumps, dice.integers(agents, steps, episodes).swapaxes(0, 1), strict=True)
        self._pickups, self._own_pickups = np.zeros((2, *self.coin.shape), int)
        # Where planes begin in the flat observations: [observer, agent, seed, episode] for the agents',
        # and [observer, seed, episode] for that of the observer's own coin.
        first = 4 * self._plane * np.arange(self.positions.size).reshape(self.positions.shape)
        self._agent_planes = first[:, None] + self._plane * self._others
        self._coin_planes = first + 2 * self._plane

    def observe(self) -> Array:
        """Four planes: me, the number of others, my coin, another's coin."""
        agents, coin = self.positions, self.coin
        if self._centred:
            agents = self._in_plane[agents]
            # Takes an observer to the middle. Its own mark stays, to tell it where the walls are.
            shifts = self._plane // 2 - agents
            agents, coin = agents + shifts[:, None] * self._others, self._in_plane[coin] + shifts
        planes = np.zeros(self.positions.size * 4 * self._plane, np.uint8)
        np.add.at(planes, (self._agent_planes + agents).ravel(), np.uint8(1))
        planes[self._coin_planes + coin + self._plane * (self.owner != self._agents)] = 1
        return planes.reshape(*self.positions.shape, -1)

    def step(self, actions: Ints) -> Outcome:
        self.positions = self._destinations[self.positions, actions]
        collects, owns = self.positions == self.coin, self.owner == self._agents
        pickups, own_pickups = np.add.reduce(collects), np.add.reduce(collects & owns)
        self._pickups += pickups
        self._own_pickups += own_pickups
        jump, new_owner = next(self._respawns)
        self.coin = np.where(pickups, (self.coin + jump) % self.cells, self.coin)
        self.owner = np.where(pickups, new_owner, self.owner)
        return Outcome((collects + owns * (2 * (own_pickups - pickups))).astype(np.float32))

    def board(self, seed: int, episode: int) -> Board:
        size, at = self.settings.size, np.s_[..., seed, episode]
        coin = Item(look="coin", cell=divmod(int(self.coin[at]), size), owner=int(self.owner[at]))
        agents = [divmod(cell, size) for cell in self.positions[at].tolist()]
        return Board(size=(size, size), agents=agents, frozen=[], items=[coin])

    def figures(self) -> Figures:
        return {"own_coin_rate": ratio(self._own_pickups.sum(axis=1), self._pickups.sum(axis=1))}
