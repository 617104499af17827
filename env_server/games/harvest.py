"""Harvest (Pérolat et al. 2017), with the rules of MATE's experiments."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from env_server.games.base import MAX_STEPS, Game, GameSettings, Outcome
from env_server.games.board import Board, Item
from env_server.games.equality import equality
from quidpro.arrays import Array, Bools, Figures, Floats, Ints
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec

WAIT, NORTH, SOUTH, WEST, EAST, TAG_NORTH, TAG_SOUTH, TAG_WEST, TAG_EAST = range(9)
# The four things that an agent sees of a cell.
ME, OFF_MAP, APPLE, OTHERS = range(4)

HEIGHT, WIDTH, SIGHT = 9, 25, 3
VIEW = 2 * SIGHT + 1
FROZEN_TURNS = 25
STEP_COST = np.float32(0.01)
# The chance of a new apple, by the number of apples within two moves.
GROWTH = np.array([0, 0.01, 0.01, 0.05, 0.05, *[0.1] * 9], np.float32)

# Cells are numbered row by row on a board with a margin as wide as an agent sees.
ON_MAP = np.pad(np.ones((HEIGHT, WIDTH), bool), SIGHT)
ROW = ON_MAP.shape[1]
# The cell at [y, x].
CELLS = np.flatnonzero(ON_MAP).reshape(HEIGHT, WIDTH)
APPLE_CELLS = np.add.outer([*CELLS[2, 5::5], *CELLS[6, 2::5]], (0, -1, 1, -ROW, ROW)).ravel()
STARTS = np.setdiff1d(CELLS, APPLE_CELLS)


def _destinations() -> Ints:
    """[cell, action]: where it leads. The last action is where `IDLE` points."""
    cells = np.arange(ON_MAP.size)[:, None]
    targets = cells + np.array([0, -ROW, ROW, -1, 1, 0, 0, 0, 0, 0])
    return np.where(ON_MAP.take(targets, mode="clip"), targets, cells)


def _reach_bits() -> Array:
    """By another's cell minus one's own: bit 0 if it is in view, and bit 1 to 4 if that tag hits it."""
    dy, dx = np.mgrid[-SIGHT : SIGHT + 1, -SIGHT : SIGHT + 1]
    vertical, horizontal = abs(dx) <= 2, abs(dy) <= 2
    beams = (vertical & (dy <= 0), vertical & (dy >= 0), horizontal & (dx <= 0), horizontal & (dx >= 0))
    bits = np.zeros(2 * ON_MAP.size, np.uint8)
    bits[dy * ROW + dx] = 1 + sum(beam * (2 << bit) for bit, beam in enumerate(beams))
    return bits


DESTINATIONS, REACH_BITS = _destinations(), _reach_bits()
# By action: its bit in `REACH_BITS`.
BEAMS = np.array([0, 0, 0, 0, 0, 2, 4, 8, 16, 0], np.uint8)


class Harvest(Game):
    """Apples grow only near other apples, so an orchard that is stripped is gone for good."""

    class Settings(GameSettings):
        steps: int = Field(250, ge=1, le=MAX_STEPS)
        """The longest that an episode lasts."""
        gamma: float = Field(0.99, ge=0, le=1)
        """The discount factor."""

    curves = ("equality", "peace", "sustainability")

    def __init__(self, settings: Settings, agents: int | None) -> None:
        super().__init__(settings, agents)
        self._agents = agents = agents or 6
        if agents > len(STARTS):
            raise BadInput(f"agents: harvest has {len(STARTS)} cells to start on, too few for {agents}")
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(VIEW * VIEW * 4,) * agents,
            observation_shapes=((VIEW, VIEW, 4),) * agents,
            channels_last=True,
            action_counts=(9,) * agents,
            local_neighbours=True,
        )
        self._others = ~np.eye(agents, dtype=bool)[..., None, None]

    def reset(self, dice: Dice, episodes: int) -> None:
        self._dice, batch = dice, (len(dice.generators), episodes)
        shuffled = dice.uniform(episodes, len(STARTS)).argsort(kind="stable").transpose(2, 0, 1)
        # [agent, seed, episode]: each one's cell, and the turns that it has yet to sit out.
        self.positions = STARTS[shuffled[: self._agents]]
        self.frozen = np.zeros(self.positions.shape, np.int8)
        # [seed, episode, cell]
        self.apples = np.zeros((*batch, ON_MAP.size), np.uint8)
        self.apples[..., APPLE_CELLS] = 1
        self._reach = self._reach_bits_of(self.positions) > 0

        self._first_cells = np.arange(0, self.apples.size, ON_MAP.size).reshape(batch)
        self._board = np.zeros((self.apples.size, 4), np.uint8)
        self._board[:, OFF_MAP] = np.resize(~ON_MAP, self.apples.size)
        # The view whose top left corner is each cell, as rows of bytes.
        rows = sliding_window_view(self._board.ravel(), VIEW * 4)[::4].view(f"V{VIEW * 4}")[:, 0]
        self._views = sliding_window_view(rows, (VIEW - 1) * ROW + 1)[:, ::ROW]

        self._running: Bools = np.ones(batch, bool)
        self._steps = np.zeros(batch, int)
        self._eaten, self._turns, self._unfrozen_steps = np.zeros((3, *self.positions.shape), int)

    def observe(self) -> Array:
        """The 7 × 7 cells around an agent, each as (me, off the map, apple, unfrozen others)."""
        places, unfrozen = self._first_cells + self.positions, self.frozen == 0
        self._board[:, APPLE] = self.apples.ravel()
        self._board[:, OTHERS] = 0
        np.add.at(self._board[:, OTHERS], places[unfrozen], np.uint8(1))
        views: Array = np.ascontiguousarray(self._views[places - SIGHT * (ROW + 1)]).view(np.uint8)
        centre = VIEW * VIEW // 2 * 4
        views[..., centre + ME] = 1
        views[..., centre + OTHERS] -= 1
        views[~unfrozen] = 0
        return views

    def step(self, actions: Ints) -> Outcome:
        episodes = self.apples.shape[1]
        order = self._dice.uniform(episodes, self._agents).argsort(kind="stable").transpose(2, 0, 1)
        acted, ate = self.take_turns(actions, np.ascontiguousarray(order))
        self.grow(self._dice.uniform(episodes, HEIGHT, WIDTH))
        self._steps += self._running
        self._eaten += ate
        self._turns += acted & self._running
        self._unfrozen_steps += (self.frozen == 0) & self._running
        self._running = np.asarray(self.apples.view(bool).any(axis=-1))
        return Outcome(ate - STEP_COST * acted, terminated=np.broadcast_to(~self._running, ate.shape))

    def take_turns(self, actions: Ints, turns: Ints) -> tuple[Bools, Bools]:
        """Applies the actions as if one by one, the lowest turn first. Returns who acted and who ate."""
        # Arrays of two agents are [agent, other, seed, episode].
        later = turns[:, None] < turns
        beams, unfrozen = BEAMS.take(actions)[:, None], self.frozen == 0
        moved = DESTINATIONS[self.positions, actions]
        # An agent that acts at all moves as it chose, and one that does not was frozen in its place.
        bits = self._reach_bits_of(self.positions)
        tags_first = (bits & beams).astype(bool) & later
        # Whoever is frozen before its turn freezes nobody. Each pass settles at least one more turn.
        acted = unfrozen
        while np.count_nonzero((untagged := unfrozen & ~_by_any(acted, tags_first)) != acted):
            acted = untagged
        moved = np.where(acted, moved, self.positions)

        bits = np.where(later, bits, self._reach_bits_of(moved))
        self.positions, self._reach = moved, bits.astype(bool) & acted[:, None]
        self.frozen[unfrozen & ~acted] = FROZEN_TURNS
        self.frozen -= self.frozen > 0
        hit_afterwards = _by_any(acted, (bits & beams).astype(bool) & ~later)
        self.frozen[hit_afterwards & (self.frozen == 0)] = FROZEN_TURNS

        places, apples = self._first_cells + moved, self.apples.ravel()
        finds = acted & (beams[:, 0] == 0) & apples.take(places).view(bool)
        apples[places[finds]] = 0
        return acted, finds & ~_by_any(finds, (moved[:, None] == moved) & later)

    def grow(self, draws: Floats) -> None:
        """Grows apples on all cells at once, given uniform `draws` [seed, episode, y, x]."""
        apples = self.apples.ravel()
        # The margins keep the shifts below from mixing rows or episodes.
        three = apples[:-2] + apples[1:-1] + apples[2:]
        near = np.zeros_like(apples)
        far = 2 * ROW
        near[far:-far] = (
            three[far - 1 : 1 - far] + three[ROW - 1 : 1 - far - ROW] + three[far + ROW - 1 : 1 - ROW]
        )
        near[far:-far] += apples[far - 2 : -far - 2] + apples[far + 2 : 2 - far]
        near[far:-far] += apples[: -2 * far] + apples[2 * far :]
        _without_margin(self.apples)[...] |= draws < GROWTH.take(
            _without_margin(near.reshape(self.apples.shape))
        )

    def neighbours(self) -> Bools:
        return self._reach

    def figures(self) -> Figures:
        steps = self._steps.sum(axis=1)
        eaten, turns = self._eaten.sum(axis=2), self._turns.sum(axis=2)
        # In hundredths of an apple, so that every sum is exact.
        returns = 100 * eaten - turns
        return {
            "equality": equality(returns),
            "peace": self._unfrozen_steps.sum(axis=(0, 2)) / steps,
            "sustainability": eaten.sum(axis=0) / steps,
        }

    def board(self, seed: int, episode: int) -> Board:
        apples = np.argwhere(_without_margin(self.apples)[seed, episode]).tolist()
        places = self.positions[:, seed, episode].tolist()
        return Board(
            size=(HEIGHT, WIDTH),
            agents=[(place // ROW - SIGHT, place % ROW - SIGHT) for place in places],
            frozen=np.flatnonzero(self.frozen[:, seed, episode]).tolist(),
            items=[Item(look="apple", cell=(y, x), owner=None) for y, x in apples],
        )

    def _reach_bits_of(self, places: Ints) -> Array:
        """[agent, other, seed, episode]: `REACH_BITS` of the others' `places`, from each agent's position."""
        bits: Array = REACH_BITS.take(places - self.positions[:, None]) * self._others
        return bits


def _by_any(agents: Bools, relation: Bools) -> Bools:
    """Those to whom any of the agents stands in a relation, [agent, other, seed, episode]."""
    reached: Bools = np.logical_or.reduce(relation & agents[:, None])
    return reached


def _without_margin(cells: Array) -> Array:
    """A view of [seed, episode, cell] as [seed, episode, y, x]."""
    return cells.reshape(*cells.shape[:2], *ON_MAP.shape)[..., SIGHT:-SIGHT, SIGHT:-SIGHT]
