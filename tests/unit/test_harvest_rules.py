"""Hand-built boards pin each rule of Harvest. Places are (x, y), with y growing southwards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from env_server.games import harvest
from env_server.games.harvest import (
    APPLE,
    CELLS,
    EAST,
    ME,
    NORTH,
    OFF_MAP,
    OTHERS,
    SOUTH,
    TAG_EAST,
    TAG_NORTH,
    TAG_SOUTH,
    TAG_WEST,
    WAIT,
    WEST,
    Harvest,
)
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE

PLACES = {cell: (x, y) for (y, x), cell in np.ndenumerate(CELLS)}
FAR_APPLE = (24, 8)


def column(values):
    return np.array(values).reshape(-1, 1, 1)


def board(places, apples=(FAR_APPLE,), frozen=0):
    game = Harvest(Harvest.Settings(), len(places))
    game.reset(Dice([0], "test"), 1)
    game.positions[:] = column([CELLS[y, x] for x, y in places])
    game.frozen[:] = column(frozen)
    game.apples[:] = 0
    for x, y in apples:
        game.apples[..., CELLS[y, x]] = 1
    return game


def play(game, *actions, turns=None):
    """Returns who ate. By default the agents act in the order of their numbers."""
    return game.take_turns(column(actions), column(turns or range(len(actions))))[1].ravel().tolist()


def places(game):
    return [PLACES[cell] for cell in game.positions.ravel()]


def apples(game):
    return {PLACES[cell] for cell in np.flatnonzero(game.apples[0, 0])}


def frozen(game):
    return game.frozen.ravel().tolist()


def neighbours(game):
    return [np.flatnonzero(row).tolist() for row in game.neighbours()[..., 0, 0]]


def test_agents_start_apart_and_beside_nine_clusters_of_five_apples():
    game = Harvest(Harvest.Settings(), 180)
    game.reset(Dice([0], "test"), 1)
    centres = [(x, 2) for x in (5, 10, 15, 20)] + [(x, 6) for x in (2, 7, 12, 17, 22)]
    plus = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    assert apples(game) == {(x + dx, y + dy) for x, y in centres for dx, dy in plus}
    assert set(places(game)) == set(PLACES.values()) - apples(game)
    with pytest.raises(BadInput, match="too few for 181"):
        Harvest(Harvest.Settings(), 181)


def test_agents_move_one_cell_and_may_share_it_but_walls_block():
    game = board([(5, 5)] * 6 + [(5, 3)])
    play(game, NORTH, SOUTH, WEST, EAST, WAIT, IDLE, SOUTH)
    assert places(game) == [(5, 4), (5, 6), (4, 5), (6, 5), (5, 5), (5, 5), (5, 4)]
    game = board(corners := [(0, 0), (0, 0), (24, 8), (24, 8)])
    play(game, NORTH, WEST, SOUTH, EAST)
    assert places(game) == corners


def test_an_apple_pays_1_and_a_step_costs_all_but_the_frozen_a_hundredth():
    game = board([(0, 0), (10, 0), (20, 0)], [(1, 0), FAR_APPLE], frozen=[0, 0, 5])
    assert game.step(column([EAST, EAST, EAST])).rewards.ravel() == pytest.approx([0.99, -0.01, 0])


def test_whoever_waits_or_idles_eats_but_not_a_tagger_or_a_frozen_agent():
    spots = [(0, 0), (6, 0), (12, 0), (18, 0)]
    game = board(spots, spots, frozen=[0, 0, 0, 5])
    assert play(game, WAIT, IDLE, TAG_SOUTH, WAIT) == [True, True, False, False]
    assert apples(game) == set(spots[2:])


@pytest.mark.parametrize(("turns", "ate"), [((0, 1), [True, False]), ((1, 0), [False, True])])
def test_the_earlier_of_two_gets_the_apple(turns, ate):
    assert play(board([(0, 0), (2, 0)], [(1, 0)]), EAST, WEST, turns=turns) == ate


def test_the_order_of_turns_favours_nobody():
    game = Harvest(Harvest.Settings(), 3)
    game.reset(Dice([0], "test"), 900)
    game.positions[:] = CELLS[2, 5]
    wins = (game.step(np.full((3, 1, 900), WAIT)).rewards > 0).sum(axis=(1, 2))
    assert wins.sum() == 900 and wins.min() > 250


@pytest.mark.parametrize(
    ("tag", "xs", "ys"),
    [
        (TAG_NORTH, range(8, 13), range(1, 5)),
        (TAG_SOUTH, range(8, 13), range(4, 8)),
        (TAG_WEST, range(7, 11), range(2, 7)),
        (TAG_EAST, range(10, 14), range(2, 7)),
    ],
)
def test_a_tag_reaches_three_cells_ahead_and_two_to_each_side(tag, xs, ys):
    crowd = [(x, y) for x in range(6, 15) for y in range(9)]
    game = board([(10, 4), *crowd])
    play(game, tag, *[WAIT] * len(crowd))
    assert frozen(game)[0] == 0
    assert {place for place, turns in zip(crowd, frozen(game)[1:], strict=True) if turns} == {
        (x, y) for x in xs for y in ys
    }


@pytest.mark.parametrize(("turns", "first_moves"), [((0, 1), 0), ((1, 0), 1)])
def test_a_tag_costs_25_turns_and_cannot_be_prolonged(turns, first_moves):
    game = board([(0, 0), (1, 0)])
    play(game, TAG_EAST, SOUTH, turns=turns)
    for _ in range(24 + first_moves):
        play(game, TAG_EAST, SOUTH)
    assert places(game)[1] == (1, first_moves)
    play(game, WAIT, SOUTH)
    assert places(game)[1] == (1, first_moves + 1)


def test_an_agent_frozen_before_its_turn_freezes_nobody():
    game = board([(0, 0), (3, 0), (6, 0), (9, 0)])
    play(game, TAG_EAST, TAG_EAST, TAG_EAST, TAG_EAST)
    assert frozen(game) == [0, 24, 0, 24]


@pytest.mark.parametrize(
    ("turns", "caught", "near"), [((0, 1), [0, 24], [[1], []]), ((1, 0), [0, 0], [[], [0]])]
)
def test_tags_and_neighbourhoods_find_others_where_they_are_at_ones_turn(turns, caught, near):
    game = board([(0, 0), (3, 0)])
    play(game, TAG_EAST, EAST, turns=turns)
    assert (frozen(game), neighbours(game)) == (caught, near)


def test_neighbours_are_within_three_cells_and_a_frozen_agent_has_none():
    game = board([(0, 0), (3, 3), (4, 0), (24, 0)], frozen=[0, 5, 0, 0])
    play(game, WAIT, WAIT, WAIT, WAIT)
    assert neighbours(game) == [[1], [], [1], []]


@pytest.mark.parametrize(
    ("near", "chance"), [(0, 0), (1, 0.01), (2, 0.01), (3, 0.05), (4, 0.05), (5, 0.1), (8, 0.1)]
)
def test_an_apple_grows_by_the_number_within_two_moves(near, chance):
    within = [(12, 4), (10, 2), (9, 5), (10, 5), (8, 4), (11, 3), (9, 4), (10, 6)]
    for draw, grows in ((chance + 1e-4, False), (max(chance - 1e-4, 0), near > 0)):
        game = board([(10, 4), (0, 0)], [*within[:near], (12, 5), (13, 4)])
        game.grow(np.full((1, 1, 9, 25), draw, np.float32))
        assert ((10, 4) in apples(game)) == grows


@pytest.mark.parametrize("corner", [(0, 0), (24, 0), (0, 8), (24, 8)])
def test_all_cells_grow_at_once_and_nothing_passes_the_walls(corner):
    game = board([(5, 5), (5, 5)], [corner])
    game.grow(np.zeros((1, 1, 9, 25), np.float32))
    assert apples(game) == {
        (x, y) for x, y in PLACES.values() if abs(x - corner[0]) + abs(y - corner[1]) <= 2
    }


def test_an_agent_sees_walls_apples_and_unfrozen_others_and_nothing_while_frozen():
    game = board(
        [(1, 0), (1, 0), (4, 2), (4, 2), (2, 1), (5, 0)], [(0, 3), (1, 4)], frozen=[0, 0, 0, 0, 5, 0]
    )
    views, expected = game.observe().reshape(-1, 7, 7, 4), np.zeros((7, 7, 4))
    expected[3, 3, ME] = expected[:3, :, OFF_MAP] = expected[:, :2, OFF_MAP] = expected[6, 2, APPLE] = 1
    expected[3, 3, OTHERS], expected[5, 6, OTHERS] = 1, 2
    assert np.array_equal(views[0], expected)
    assert not views[4].any()


def test_the_last_apple_ends_the_episode_and_the_figures_with_it(monkeypatch):
    monkeypatch.setattr(harvest, "GROWTH", np.zeros(14))
    game = board([(0, 0), (9, 0)], [(1, 0), (3, 0)], frozen=[0, 3])
    ended = [game.step(column([EAST, WAIT])).terminated.ravel().tolist() for _ in range(5)]
    assert ended == [[False, False]] * 2 + [[True, True]] * 3
    # The returns are 1.97 and 0. Agent 1 thaws at the end of the last step.
    figures = {name: values.item() for name, values in game.figures().items()}
    assert figures == pytest.approx({"equality": 0.5, "peace": 4 / 3, "sustainability": 2 / 3})


def test_equality_is_undefined_until_the_returns_are_positive():
    game = board([(0, 0), (9, 0)])
    game.step(column([WAIT, WAIT]))
    assert np.isnan(game.figures()["equality"]).all()


def one_by_one(spots, timers, fruit, actions, turns):
    """The rules as they are told, for one agent after another. Changes its first three arguments."""
    ate, near = [False] * len(spots), [[] for _ in spots]
    for agent in np.argsort(turns):
        x, y = spots[agent]
        offsets = {other: (ox - x, oy - y) for other, (ox, oy) in enumerate(spots) if other != agent}
        if timers[agent]:
            timers[agent] -= 1
            continue
        near[agent] = [other for other, (dx, dy) in offsets.items() if max(abs(dx), abs(dy)) <= 3]
        dx, dy = [(0, 0), *[(0, -1), (0, 1), (-1, 0), (1, 0)] * 2][actions[agent]]
        if actions[agent] >= TAG_NORTH:
            for other in near[agent]:
                ox, oy = offsets[other]
                if ox * dx + oy * dy >= 0 and abs(ox * dy + oy * dx) <= 2 and not timers[other]:
                    timers[other] = 25
        else:
            spots[agent] = (min(max(x + dx, 0), 24), min(max(y + dy, 0), 8))
            ate[agent] = spots[agent] in fruit
            fruit.discard(spots[agent])
    return ate, near


def crowded(seed, agents=8):
    random = np.random.default_rng(seed)
    corner = [(x, y) for x in range(7) for y in range(4)]
    return (
        [corner[index] for index in random.integers(len(corner), size=agents)],
        random.choice([0, 0, 0, 1, 2], agents).tolist(),
        {place for place in corner if random.random() < 0.6},
        random.choice([*range(9), *range(5)], agents).tolist(),
        random.permutation(agents).tolist(),
    )


def test_all_turns_at_once_equal_one_turn_after_another():
    for seed in range(300):
        spots, timers, fruit, actions, turns = crowded(seed)
        game = board(spots, fruit, timers)
        found = play(game, *actions, turns=turns), neighbours(game)
        assert found == one_by_one(spots, timers, fruit, actions, turns)
        assert (places(game), frozen(game), apples(game)) == (spots, timers, fruit)


@given(st.integers(0, 10**6), st.permutations(range(8)))
def test_relabelling_the_agents_relabels_rewards_and_views(seed, labels):
    spots, timers, fruit, actions, turns = crowded(seed)

    def outcome(order):
        game = board([spots[agent] for agent in order], fruit, np.take(timers, order))
        return *game.take_turns(column(actions)[order], column(turns)[order]), game.observe()

    for plain, relabelled in zip(outcome(list(range(8))), outcome(labels), strict=True):
        assert np.array_equal(plain[labels], relabelled)


def test_a_seed_plays_alike_alone_and_among_others():
    actions = np.random.default_rng(0).integers(9, size=(60, 6, 3, 2))

    def history(seeds):
        game = Harvest(Harvest.Settings(), 6)
        game.reset(Dice(seeds, "test"), 2)
        steps = [(game.step(joint[:, seeds]).rewards, game.observe()) for joint in actions]
        return [array[:, seeds.index(1)].tolist() for step in steps for array in step]

    assert history([1]) == history([0, 1, 2])
