"""Clean Up (Hughes et al. 2018), with the maps and rules of LIO's experiments (Yang et al. 2020)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from env_server.games.base import MAX_STEPS, Game, GameSettings, Outcome
from env_server.games.board import Board, Cell, Item
from env_server.games.equality import equality
from quidpro.arrays import Array, Bools, Figures, Floats, Ints
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import GameSpec

WEST, EAST, NORTH, SOUTH, WAIT, CLEAN = range(6)
# The planes of an observation.
OFF_MAP, WASTE, APPLE, OTHERS, BEAM = range(5)
PLANES = 5

BEAM_LENGTH = 5
# The chance that a clean cell of the river attracts the step's one piece of new waste.
WASTE_CHANCE = 0.5


@dataclass(frozen=True)
class Map:
    # Within the walls: `w` is river with waste at the start, `~` is clean river, and `o` is orchard.
    rows: tuple[str, ...]
    starts: tuple[Cell, ...]
    # The chance of an apple on an empty cell of the orchard, while the river is clean.
    apple_chance: float
    # The share of the river under waste from which on nothing appears, neither apples nor waste.
    depletion: float


MAPS = {
    "7x7": Map(("w...o", "w...o", "....o", "....o", "....o"), ((4, 1), (0, 3)), 0.5, 0.6),
    "10x10": Map(("ww.....o", "~~....oo") * 4, ((7, 2), (4, 3), (0, 5)), 0.3, 0.4),
}


class CleanUp(Game):
    """Apples grow only while the river is clean, and whoever cleans it earns nothing."""

    class Settings(GameSettings):
        steps: int = Field(50, ge=1, le=MAX_STEPS)
        """The length of an episode."""
        gamma: float = Field(0.99, ge=0, le=1)
        """The discount factor."""
        map: Literal["7x7", "10x10"] = "7x7"
        """The map, by its size with the walls. The small one takes 2 agents, and the large one 2 or 3."""

    curves = ("waste_cleared", "equality")

    def __init__(self, settings: Settings, agents: int | None) -> None:
        super().__init__(settings, agents)
        self._map, agents = MAPS[settings.map], agents or 2
        if agents > (most := len(self._map.starts)):
            raise BadInput(f"agents: game.map={settings.map} has {most} starts, too few for {agents}")
        # From any cell, an agent sees the whole map.
        self._sight = sight = len(self._map.rows) - 1
        view = 2 * sight + 1
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(PLANES * view * view,) * agents,
            observation_shapes=((PLANES, view, view),) * agents,
            action_counts=(6,) * agents,
        )
        # Cells are numbered row by row on a board with a margin as wide as an agent sees.
        ground = np.pad([list(row) for row in self._map.rows], sight, constant_values="#")
        self._row = row = len(ground)
        self._on_map: Bools = (ground != "#").ravel()
        self._first_waste: Bools = (ground == "w").ravel()
        self._river = np.flatnonzero(np.isin(ground, ["w", "~"]))
        self._orchard = np.flatnonzero(ground == "o")
        # The cell at [row, column] of the map.
        self.cells = np.flatnonzero(self._on_map).reshape(sight + 1, -1)
        self._starts = np.array([self.cells[start] for start in self._map.starts[:agents]])
        # By action. The last entry is where `IDLE` points.
        self._moves = np.array([-1, 1, -row, row, 0, 0, 0])
        # [lane, distance], from the agent's cell. The lanes at its sides begin level with it.
        # What passes the margin lands in another margin, which no beam reaches.
        self._lanes = np.array([[-1], [-row], [1]]) - row * np.arange(BEAM_LENGTH)
        self._others = ~np.eye(agents, dtype=bool)[..., None, None]

    def reset(self, dice: Dice, episodes: int) -> None:
        self._dice, batch = dice, (len(dice.generators), episodes)
        # [agent, seed, episode]
        self.positions = np.tile(self._starts[:, None, None], batch)
        self._eaten, self._cleared = np.zeros((2, *self.positions.shape), int)
        # [plane, seed, episode, cell]
        self._planes = np.zeros((PLANES, *batch, self._on_map.size), bool)
        self._planes[OFF_MAP], self._planes[WASTE] = ~self._on_map, self._first_waste
        self.waste, self.apples = self._planes[WASTE], self._planes[APPLE]
        self._occupied, self._beams = self._planes[OTHERS], self._planes[BEAM]
        self._first_cells = np.arange(0, self.waste.size, self._on_map.size).reshape(batch)
        # [cell, plane, row, column]: the view whose top left corner is each cell.
        view, planes = 2 * self._sight + 1, self._planes.reshape(PLANES, -1).view(np.uint8)
        rows = sliding_window_view(planes, view, axis=1)
        views = sliding_window_view(rows, (view - 1) * self._row + 1, axis=1)[..., :: self._row]
        self._views = views.transpose(1, 0, 3, 2)
        self.place(self.positions)

    def observe(self) -> Array:
        """Five planes around an agent: off the map, waste, apples, others, the last step's beams."""
        sight = self._sight
        views: Array = self._views[self._first_cells + self.positions - sight * (self._row + 1)]
        views[..., OTHERS, sight, sight] = 0
        return views.reshape(*self.positions.shape, -1)

    def step(self, actions: Ints) -> Outcome:
        agents, _, episodes = actions.shape
        draws = self._dice.uniform(episodes, agents + len(self._orchard) + len(self._river))
        turns, for_apples, for_waste = np.split(draws, [agents, -len(self._river)], axis=-1)
        self.move(actions, turns.argsort(kind="stable").transpose(2, 0, 1))
        places, apples = self._first_cells + self.positions, self.apples.ravel()
        ate = apples[places]
        apples[places] = False
        self._eaten += ate
        self._cleared += self.clean(actions == CLEAN)
        self.grow(for_apples, for_waste)
        return Outcome(ate.astype(np.float32))

    def place(self, positions: Ints) -> None:
        self.positions, self._occupied[:] = positions, False
        self._occupied.put(self._first_cells + positions, True)

    def move(self, actions: Ints, turns: Ints) -> None:
        """Moves all at once. Of those that want the same cell, the one with the lowest turn gets it."""
        here = self.positions
        there = here + self._moves[actions]
        there = np.where(self._on_map[there], there, here)
        # Arrays of two agents are [agent, other, seed, episode].
        enters = (there[:, None] == here) & self._others
        yields = (there[:, None] == there) & (turns[:, None] > turns)
        stays = (there == here) | (yields | enters & enters.swapaxes(0, 1)).any(axis=1)
        # Whoever stays holds up the queue behind it.
        for _ in range(len(here) - 1):
            stays |= (enters & stays).any(axis=1)
        self.place(np.where(stays, here, there))

    def clean(self, fires: Bools) -> Ints:
        """Fires beams northwards, in the order of the agents. Returns how much waste each one cleared."""
        waste, cleared = self.waste.ravel(), np.zeros(fires.shape, int)
        self._beams[:] = False
        for agent, firing in enumerate(fires):
            cells = self.positions[agent, firing, None, None] + self._lanes
            # [beam, lane, distance]
            lanes = self._first_cells[firing, None, None] + cells
            # A lane ends on the first waste or agent that it meets.
            stops = waste.take(lanes) | self._occupied.take(lanes)
            reached = self._on_map[cells] & (stops.cumsum(axis=-1) == stops)
            cleared[agent, firing] = (reached & waste.take(lanes)).sum(axis=(1, 2))
            waste[lanes[reached]] = False
            self._beams.put(lanes[reached], True)
        return cleared

    def grow(self, for_apples: Floats, for_waste: Floats) -> None:
        """Adds apples and waste, given uniform draws for each cell of the orchard and of the river."""
        river = self.waste[..., self._river]
        vigour = 1 - river.mean(axis=-1, keepdims=True) / self._map.depletion
        grows = for_apples < vigour * self._map.apple_chance
        self.apples[..., self._orchard] |= grows & ~self._occupied[..., self._orchard]
        # Of the cells that attract waste, the lowest draw picks one, each as likely as the others.
        draws = np.where(river, 1, for_waste)
        chosen = self._first_cells + self._river[draws.argmin(axis=-1)]
        self.waste.put(chosen[(draws.min(axis=-1) < WASTE_CHANCE) & (vigour[..., 0] > 0)], True)

    def figures(self) -> Figures:
        cleared = self._cleared.mean(axis=2)
        return {
            "equality": equality(self._eaten.sum(axis=2)),
            "waste_cleared": self._cleared.sum(axis=0).mean(axis=1),
            **{f"waste_cleared_{agent}": own for agent, own in enumerate(cleared)},
        }

    def board(self, seed: int, episode: int) -> Board:
        def cells(marks: Bools) -> list[Cell]:
            return [(row, column) for row, column in np.argwhere(marks[self.cells]).tolist()]

        items = [Item(look="waste", cell=cell, owner=None) for cell in cells(self.waste[seed, episode])]
        items += [Item(look="apple", cell=cell, owner=None) for cell in cells(self.apples[seed, episode])]
        places = (self.positions[:, seed, episode] - self.cells[0, 0]).tolist()
        agents = [divmod(place, self._row) for place in places]
        return Board(size=(len(self.cells), len(self.cells)), agents=agents, frozen=[], items=items)
