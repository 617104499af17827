"""Hand-built boards pin each rule of Coin. Four agents play on 5 × 5 cells, numbered row by row."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from env_server.games.coin import Coin
from orchestrator.experiments.borrowing.agents import check_policy_fits
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE
from tests.support.runs import plan_for

NORTH, SOUTH, WEST, EAST = range(4)


def board(cells, coin, owner, episodes=1, view="fixed"):
    game = Coin(Coin.Settings(view=view), len(cells))
    game.reset(Dice([0], "test"), episodes)
    game.positions[:] = np.reshape(cells, (-1, 1, 1))
    game.coin[:], game.owner[:] = coin, owner
    return game


def play(game, *actions):
    joint = np.broadcast_to(np.reshape(actions, (-1, 1, 1)), game.positions.shape)
    return game.step(joint).rewards[:, 0, 0].tolist()


@pytest.mark.parametrize(("agents", "side"), [(2, 3), (4, 5), (6, 7), (16, 7), (64, 12)])
def test_the_board_grows_with_the_number_of_agents(agents, side):
    assert Coin(Coin.Settings(), agents).settings.size == side


def test_agents_and_the_coin_start_on_distinct_cells_and_the_coin_in_any_colour():
    game = Coin(Coin.Settings(), 4)
    game.reset(Dice([0], "test"), 800)
    assert all(len(set(cells)) == 5 for cells in np.vstack([game.positions[:, 0], game.coin]).T)
    assert np.bincount(game.owner.ravel()).min() > 160


def test_agents_move_one_cell_and_may_share_it_but_walls_block():
    game = board([12, 12, 12, 12], coin=0, owner=0)
    play(game, NORTH, SOUTH, WEST, EAST)
    assert game.positions.ravel().tolist() == [7, 17, 11, 13]
    play(game, SOUTH, NORTH, IDLE, IDLE)
    assert game.positions.ravel().tolist() == [12, 12, 11, 13]
    game = board([2, 22, 10, 14], coin=0, owner=0)
    play(game, NORTH, SOUTH, WEST, EAST)
    assert game.positions.ravel().tolist() == [2, 22, 10, 14]


@pytest.mark.parametrize(
    ("actions", "rewards", "own_rate"),
    [
        ((SOUTH, IDLE, IDLE, IDLE), [1, 0, 0, 0], 1),
        ((IDLE, NORTH, IDLE, IDLE), [-2, 1, 0, 0], 0),
        ((IDLE, NORTH, EAST, IDLE), [-4, 1, 1, 0], 0),
        ((SOUTH, NORTH, IDLE, IDLE), [-1, 1, 0, 0], 1 / 2),
        ((SOUTH, NORTH, EAST, WEST), [-5, 1, 1, 1], 1 / 4),
        ((NORTH, SOUTH, WEST, EAST), [0, 0, 0, 0], np.nan),
    ],
)
def test_every_collector_gains_1_and_the_owner_loses_2_for_each_but_itself(actions, rewards, own_rate):
    game = board([7, 17, 11, 13], coin=12, owner=0)
    assert play(game, *actions) == rewards
    assert game.figures()["own_coin_rate"].item() == pytest.approx(own_rate, nan_ok=True)


def test_a_coin_stays_until_it_is_taken_and_then_appears_on_any_other_cell_in_any_colour():
    game = board([7, 0, 1, 2], coin=12, owner=3, episodes=600)
    play(game, IDLE, IDLE, IDLE, IDLE)
    assert (set(game.coin.ravel()), set(game.owner.ravel())) == ({12}, {3})
    play(game, SOUTH, IDLE, IDLE, IDLE)
    assert (set(game.coin.ravel()), set(game.owner.ravel())) == (set(range(25)) - {12}, {0, 1, 2, 3})


def test_an_agent_sees_itself_the_number_of_others_and_whose_the_coin_is():
    views = board([3, 3, 9, 9], coin=20, owner=1).observe().reshape(4, 4, 25)
    marks = [
        [{int(cell): int(plane[cell]) for cell in np.flatnonzero(plane)} for plane in view] for view in views
    ]
    assert marks[0] == [{3: 1}, {3: 1, 9: 2}, {}, {20: 1}]
    assert marks[1] == [{3: 1}, {3: 1, 9: 2}, {20: 1}, {}]


def test_a_centred_view_has_the_agents_own_cell_and_all_else_around_the_middle():
    game = board([4, 4, 9, 9], coin=20, owner=1, view="centred")
    assert game.spec.observation_shapes[0] == (4, 9, 9)
    marks = [np.argwhere(view).tolist() for view in game.observe().reshape(4, 4, 9, 9)]
    assert marks[0] == [[0, 0, 4], [1, 4, 4], [1, 5, 4], [3, 8, 0]]
    assert marks[1] == [[0, 0, 4], [1, 4, 4], [1, 5, 4], [2, 8, 0]]
    assert marks[2] == [[0, 1, 4], [1, 3, 4], [1, 4, 4], [3, 7, 0]]


@pytest.mark.parametrize(("agents", "size"), [(2, 2), (5, 4)])
def test_the_fixed_view_can_be_cut_out_of_the_centred_one(agents, size):
    games = [Coin(Coin.Settings(size=size, view=view), agents) for view in ("fixed", "centred")]
    for game in games:
        game.reset(Dice([0, 1], "test"), 6)
        game.step(Dice(range(agents), "moves").integers(4, 2, 6))
    fixed, centred = (game.observe().reshape(-1, *game.spec.observation_shapes[0]) for game in games)
    for plain, wide in zip(fixed, centred, strict=True):
        ((top, left),) = size - 1 - np.argwhere(wide[0])
        assert np.array_equal(wide[0, :size, :size], plain[0])
        assert np.array_equal(wide[1:, top : top + size, left : left + size], plain[1:])
        assert wide.sum() == plain.sum()


def test_a_policy_is_refused_the_other_view_even_where_its_size_fits():
    with pytest.raises(BadInput, match=r"trained with game\.view fixed"):
        check_policy_fits(plan_for("game.size=5"), plan_for("game.size=3 game.view=centred"))


@given(
    st.lists(st.sampled_from([7, 11, 12, 13, 17]), min_size=4, max_size=4),
    st.lists(st.integers(IDLE, 3), min_size=4, max_size=4),
    st.integers(0, 3),
    st.permutations(range(4)),
)
def test_relabelling_the_agents_relabels_the_rewards(cells, actions, owner, labels):
    rewards = play(board(cells, 12, owner), *actions)
    relabelled = play(board(np.take(cells, labels), 12, labels.index(owner)), *np.take(actions, labels))
    assert relabelled == np.take(rewards, labels).tolist()


def test_a_copy_of_a_game_plays_on_as_the_game_does():
    game = board([7, 17, 11, 13], coin=12, owner=0)
    twin = copy.deepcopy(game)
    assert play(twin, SOUTH, NORTH, IDLE, IDLE) == play(game, SOUTH, NORTH, IDLE, IDLE)
    assert np.array_equal(twin.observe(), game.observe())


def test_a_subclass_may_change_the_spec_and_keep_the_coin_of_the_last_step():
    game = board([7, 17, 11, 13], coin=12, owner=0)
    planes, coin = game.observe(), game.coin
    game.spec = game.spec.model_copy(update={"observation_sizes": (2,) * 4, "observation_shapes": None})
    assert np.array_equal(game.observe(), planes)
    play(game, SOUTH, IDLE, IDLE, IDLE)
    assert coin.item() == 12 != game.coin.item()


def test_actions_for_more_episodes_than_are_played_are_refused():
    with pytest.raises(ValueError, match=r"not \[2, 1, 1\]"):
        board([0, 1], coin=2, owner=0).step(np.zeros((2, 1, 9), int))
