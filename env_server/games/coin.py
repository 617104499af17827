"""Coin (Lerer and Peysakhovich 2017), with the rules of MATE's experiments."""

import math

import numpy as np
from pydantic import Field

from env_server.games.base import Game, GameSettings, Outcome
from env_server.games.board import Board, Item
from quidpro.arrays import Array, Figures, Ints, ratio
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec

# North, south, west and east, as (row, column). The last entry is where `IDLE` points.
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])


class Coin(Game):
    """Whoever reaches the coin gets 1, and its owner loses 2 for every collector but itself."""

    class Settings(GameSettings):
        size: int | None = Field(None, ge=2, le=64)
        """The side of the board; by default it grows with the number of agents."""

    def __init__(self, settings: Settings, agents: int | None) -> None:
        agents = agents or 2
        size = settings.size or max(min(agents + 1, 7), math.ceil(math.sqrt(2 * agents + 2)))
        super().__init__(settings.model_copy(update={"size": size}), agents)
        self.cells = size * size
        if self.cells <= agents:
            raise BadInput(f"game.size: {agents} agents and a coin do not fit on {size} × {size} cells")
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(4 * self.cells,) * agents,
            action_counts=(4,) * agents,
        )
        places = np.stack(np.divmod(np.arange(self.cells), size), axis=-1)
        self._destinations = np.clip(places[:, None] + MOVES, 0, size - 1) @ (size, 1)
        self._one_hot = np.eye(self.cells, dtype=np.uint8)
        self._agents = np.arange(agents).reshape(-1, 1, 1)

    def reset(self, dice: Dice, episodes: int) -> None:
        agents, steps = len(self._agents), self.spec.steps
        shuffled = dice.uniform(episodes, self.cells).argsort(kind="stable").transpose(2, 0, 1)
        self.positions, self.coin = shuffled[:agents].copy(), shuffled[agents].copy()
        self.owner = dice.integers(agents, episodes)
        # Where the coin would go and whose it would be, if it were taken at each step.
        jumps = 1 + dice.integers(self.cells - 1, steps, episodes).swapaxes(0, 1)
        self._respawns = zip(jumps, dice.integers(agents, steps, episodes).swapaxes(0, 1), strict=True)
        self._pickups = np.zeros(self.coin.shape, int)
        self._own_pickups = np.zeros(self.coin.shape, int)

    def observe(self) -> Array:
        """Four planes: me, the number of others, my coin, another's coin."""
        me, coin = self._one_hot.take(self.positions, axis=0), self._one_hot.take(self.coin, axis=0)
        my_coin = coin * (self.owner == self._agents)[..., None].view(np.uint8)
        others = np.add.reduce(me, dtype=np.uint8) - me
        return np.concatenate([me, others, my_coin, coin - my_coin], axis=-1)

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
