"""The sequential dilemma of Zhu et al. (2025): two agents on a row of four cells."""

import numpy as np

from env_server.games.base import Game, GameSettings, Outcome
from env_server.games.board import Board
from env_server.games.common import SixteenSteps, two_agents
from quidpro.arrays import Array, Ints
from quidpro.dice import Dice
from quidpro.plan import GameSpec

CELLS = 4
LEFT, RIGHT = 0, 1
# Indexed by an action. The last entry is where `IDLE` points.
MOVES = np.array([-1, 1, 0])
STARTS = np.array([0, CELLS - 1]).reshape(2, 1, 1)
_ONE_HOT = np.eye(CELLS, dtype=np.uint8)


class Grid(Game):
    """At every step an agent earns its distance from its start, and costs the other twice as much."""

    Settings = SixteenSteps

    def __init__(self, settings: GameSettings, agents: int | None) -> None:
        super().__init__(settings, two_agents(agents))
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(2 * CELLS,) * 2,
            action_counts=(2, 2),
            defections=(RIGHT, LEFT),
            public=True,
        )

    def reset(self, dice: Dice, episodes: int) -> None:
        self.positions = np.tile(STARTS, (1, len(dice.generators), episodes))

    def observe(self) -> Array:
        """Agent 0's cell and then agent 1's, one-hot."""
        state = np.concatenate(_ONE_HOT.take(self.positions, axis=0), axis=-1)
        return np.array([state, state])

    def step(self, actions: Ints) -> Outcome:
        self.positions = (self.positions + MOVES[actions]).clip(0, CELLS - 1)
        distances = np.abs(self.positions - STARTS).astype(np.float32)
        return Outcome(distances - 2 * distances[::-1])

    def board(self, seed: int, episode: int) -> Board:
        agents = [(0, cell) for cell in self.positions[:, seed, episode].tolist()]
        return Board(size=(1, CELLS), agents=agents, frozen=[], items=[])
