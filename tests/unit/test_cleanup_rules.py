"""Hand-built boards pin each rule of Clean Up. Cells are (row, column) within the walls."""

import numpy as np
import pytest

from env_server.games.cleanup import (
    APPLE,
    BEAM,
    CLEAN,
    EAST,
    NORTH,
    OFF_MAP,
    OTHERS,
    SOUTH,
    WAIT,
    WASTE,
    WEST,
    CleanUp,
)
from orchestrator.analysis.traces import canvas
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE

SMALL, LARGE = "7x7", "10x10"
RIVER = [(row, column) for row in range(8) for column in (0, 1)]
FAR = (7, 5)


def start(name, agents=None, seeds=(0,), episodes=1):
    game = CleanUp(CleanUp.Settings(map=name), agents)
    game.reset(Dice(seeds, "test"), episodes)
    return game


def board(places, waste=RIVER, apples=(), name=LARGE, episodes=1):
    """By default the river is so full that nothing appears."""
    game = start(name, len(places), episodes=episodes)
    game.place(np.tile(np.reshape([game.cells[place] for place in places], (-1, 1, 1)), episodes))
    for plane, cells in ((game.waste, waste), (game.apples, apples)):
        plane[:] = False
        plane[..., [game.cells[cell] for cell in cells]] = True
    return game


def play(game, *actions):
    joint = np.broadcast_to(np.reshape(actions, (-1, 1, 1)), game.positions.shape)
    return game.step(joint).rewards[:, 0, 0].tolist()


def clean(game, *fires):
    return game.clean(np.reshape(fires, (-1, 1, 1))).ravel().tolist()


def places(game, episode=0):
    return game.board(0, episode)["agents"]


def items(game, look, episode=0):
    return {item["cell"] for item in game.board(0, episode)["items"] if item["look"] == look}


def test_each_map_starts_with_waste_and_no_apples_and_its_agents_in_fixed_places():
    small, large = start(SMALL), start(LARGE, 3)
    assert (places(small), items(small, "waste")) == ([(4, 1), (0, 3)], {(0, 0), (1, 0)})
    assert places(large) == [(7, 2), (4, 3), (0, 5)]
    assert items(large, "waste") == {(row, column) for row, column in RIVER if row % 2 == 0}
    assert not small.apples.any() and not large.apples.any()
    with pytest.raises(BadInput, match="2 starts, too few for 3"):
        start(SMALL, 3)


@pytest.mark.parametrize(
    ("before", "actions", "after"),
    [
        ([(3, 3), (5, 5)], (WEST, EAST), [(3, 2), (5, 6)]),
        ([(3, 3), (5, 5)], (NORTH, SOUTH), [(2, 3), (6, 5)]),
        ([(3, 3), (4, 4), (5, 5)], (WAIT, CLEAN, IDLE), [(3, 3), (4, 4), (5, 5)]),
        ([(0, 0), (7, 7)], (NORTH, EAST), [(0, 0), (7, 7)]),
        ([(0, 0), (7, 7)], (WEST, SOUTH), [(0, 0), (7, 7)]),
        ([(3, 3), (3, 4)], (EAST, WEST), [(3, 3), (3, 4)]),
        ([(3, 3), (3, 4), (3, 5)], (EAST, EAST, EAST), [(3, 4), (3, 5), (3, 6)]),
        ([(3, 3), (3, 4), (3, 5)], (EAST, EAST, CLEAN), [(3, 3), (3, 4), (3, 5)]),
    ],
)
def test_agents_may_follow_each_other_but_pass_neither_walls_nor_agents(before, actions, after):
    play(game := board(before), *actions)
    assert places(game) == after


def test_a_cell_that_two_want_goes_to_either_and_the_loser_holds_up_its_follower():
    play(game := board([(3, 2), (3, 3), (3, 5)], episodes=100), EAST, EAST, WEST)
    outcomes = [places(game, episode) for episode in range(100)]
    won, lost = outcomes.count([(3, 3), (3, 4), (3, 5)]), outcomes.count([(3, 2), (3, 3), (3, 4)])
    assert won + lost == 100 and min(won, lost) > 35


def test_an_apple_is_eaten_once_for_1_and_cleaning_is_free():
    game = board([(0, 6), (3, 1)], apples=[(0, 7), (1, 7)])
    assert [play(game, action, CLEAN) for action in (EAST, WAIT)] == [[1, 0], [0, 0]]
    assert items(game, "apple") == {(1, 7)}


@pytest.mark.parametrize(
    ("agents", "waste", "left"),
    [
        # The middle lane begins ahead of the agent, those at its sides level with it, and each takes one.
        ([(3, 1), FAR], RIVER, set(RIVER) - {(3, 0), (2, 1)}),
        ([(3, 2), FAR], RIVER, set(RIVER) - {(3, 1)}),
        ([(3, 3), FAR], RIVER, set(RIVER)),
        ([(0, 0), FAR], RIVER, set(RIVER) - {(0, 1)}),
        # Each is five cells long.
        ([(7, 1), FAR], [(3, 0), (2, 1)], set()),
        ([(7, 1), FAR], [(2, 0), (1, 1)], {(2, 0), (1, 1)}),
        # An agent stops a lane, which still cleans under it.
        ([(7, 1), (5, 1)], [(4, 1)], {(4, 1)}),
        ([(7, 1), (5, 1)], [(5, 1)], set()),
    ],
)
def test_a_beam_has_three_lanes_northwards(agents, waste, left):
    game = board(agents, waste)
    assert clean(game, True, False) == [len(waste) - len(left), 0]
    assert items(game, "waste") == left


def test_a_later_agents_beam_passes_over_what_an_earlier_one_has_cleared():
    game = board([(5, 2), (6, 2)], [(4, 1), (3, 1), (2, 1)])
    assert (clean(game, True, True), items(game, "waste")) == ([1, 1], {(2, 1)})
    assert clean(game, True, True) == [1, 0]


@pytest.mark.parametrize(
    ("name", "waste", "chance", "orchard"),
    [
        (SMALL, 0, 0.5, 5),
        (SMALL, 1, 0.5 / 6, 5),
        (SMALL, 2, 0, 0),
        (LARGE, 0, 0.3, 12),
        (LARGE, 6, 0.3 / 16, 12),
        (LARGE, 7, 0, 0),
    ],
)
def test_the_chance_of_an_apple_falls_with_the_waste_to_nothing(name, waste, chance, orchard):
    cells, river = ([(0, 0), (1, 0)], 2) if name == SMALL else (RIVER, 16)
    for draw, grown in ((chance + 1e-4, 0), (max(chance - 1e-4, 0), orchard)):
        game = board([(3, 2), (4, 2)], cells[:waste], name=name)
        game.grow(np.full((1, 1, 1), draw), np.ones((1, 1, river)))
        assert len(items(game, "apple")) == grown


def test_no_apple_grows_under_an_agent_though_waste_appears_there():
    game = board([(0, 0), (2, 4)], [], name=SMALL)
    game.grow(np.zeros((1, 1, 5)), np.array([[[0.1, 0.2]]]))
    assert (items(game, "apple"), items(game, "waste")) == ({(0, 4), (1, 4), (3, 4), (4, 4)}, {(0, 0)})


def test_each_clean_cell_attracts_waste_with_even_odds_but_only_one_gets_any():
    play(game := board([(3, 2), (4, 2)], [], name=SMALL, episodes=4000), WAIT, WAIT)
    upper, lower = game.waste[0][:, game.cells[:2, 0]].T
    assert not (upper & lower).any()
    assert [upper.mean(), lower.mean()] == pytest.approx([3 / 8, 3 / 8], abs=0.03)


def test_waste_stops_appearing_once_apples_do():
    game = board([(3, 3), FAR], [])
    for _ in range(12):
        play(game, WAIT, WAIT)
    assert len(items(game, "waste")) == 7


def test_an_agent_sees_the_whole_map_around_itself_with_the_last_steps_beams():
    game = board([(2, 1), (4, 3)], [(0, 0), (1, 0)], [(0, 4)], SMALL)
    clean(game, True, False)
    assert game.spec.observation_shapes[1] == (5, 9, 9)
    for view, own, other in zip(game.observe(), places(game), places(game)[::-1], strict=True):
        planes = view.reshape(5, 9, 9)
        seen = [set(map(tuple, np.argwhere(plane) - 4 + own)) for plane in planes]
        assert (seen[WASTE], seen[APPLE], seen[OTHERS]) == ({(0, 0)}, {(0, 4)}, {other})
        assert seen[BEAM] == {(2, 0), (1, 0), (1, 1), (0, 1), (2, 2), (1, 2), (0, 2)}
        assert len(seen[OFF_MAP]) == 81 - 25 and seen[OFF_MAP].isdisjoint(np.ndindex(5, 5))
    play(game, WAIT, WAIT)
    assert not game.observe().reshape(2, 5, -1)[:, BEAM].any()


def test_the_figures_say_who_cleaned_and_how_evenly_the_apples_went():
    game = board([(3, 1), (0, 6)], apples=[(0, 7)], episodes=3)
    assert np.isnan(game.figures()["equality"])
    play(game, CLEAN, EAST)
    figures = {name: value.item() for name, value in game.figures().items()}
    assert figures == {"equality": 0.5, "waste_cleared": 2, "waste_cleared_0": 2, "waste_cleared_1": 0}


def test_a_seed_plays_the_same_beside_others():
    both, alone = start(SMALL, seeds=(0, 1), episodes=4), start(SMALL, seeds=(1,), episodes=4)
    for actions in Dice(range(50), "actions").integers(6, 2, 2, 4):
        assert np.array_equal(both.step(actions).rewards[:, 1:], alone.step(actions[:, 1:]).rewards)
        assert np.array_equal(both.observe()[:, 1:], alone.observe())
    assert alone.figures()["waste_cleared"] > 0


def test_a_gif_shows_the_waste():
    def colours(game):
        drawing = canvas.Canvas("", ["0", "1"], (5, 5))
        drawing.set_scene(game.board(0, 0), {})
        return {
            f"#{bytes(rgb).hex()}": n for n, rgb in drawing.frame("", [], 0, 0).convert("RGB").getcolors()
        }

    without = colours(board([(3, 2), (4, 2)], [], name=SMALL)).get(canvas.WASTE, 0)
    assert colours(start(SMALL))[canvas.WASTE] > without + 5000
