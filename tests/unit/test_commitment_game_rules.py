import itertools

import numpy as np
import pytest

from env_server.games import find_game
from env_server.games.stateless import PublicGoods
from quidpro.dice import Dice
from quidpro.errors import BadInput
from quidpro.plan import IDLE
from tests.support.runs import plan_for


def start(name, agents=None, episodes=1, **settings):
    kind = find_game(name)
    game = kind(kind.Settings(**settings), agents)
    game.reset(Dice([0], "test"), episodes)
    return game


def rewards(game, *actions):
    return game.step(np.reshape(actions, (-1, 1, 1))).rewards.ravel().tolist()


@pytest.mark.parametrize(
    ("name", "table"),
    [("pd", [[-1, -1], [-3, 0], [0, -3], [-2, -2]]), ("conflict", [[0, 0], [-1, 2], [2, -1], [0, 0]])],
)
def test_a_matrix_game_pays_by_its_table(name, table):
    assert [rewards(start(name), *joint) for joint in itertools.product((0, 1), repeat=2)] == table


def test_the_pot_is_multiplied_and_shared_with_those_who_kept_their_money():
    assert rewards(start("public-goods", 3), 0, 0, 1) == [0, 0, 1]
    assert rewards(start("public-goods", 4, multiplier=2), 0, 1, 1, 1) == [-0.5, 0.5, 0.5, 0.5]


@pytest.mark.parametrize(("agents", "smallest"), [(5, 4), (10, 7)])
def test_contributors_profit_only_in_a_large_coalition(agents, smallest):
    # Column n has n + 1 contributors, of whom agent 0 is always one.
    payoffs = PublicGoods(PublicGoods.Settings(), agents).payoffs(np.tri(agents, k=-1, dtype=int))
    assert np.flatnonzero(payoffs[0] > 0)[0] + 1 == smallest
    assert payoffs[:, -1].sum() == agents / 2


def test_a_step_on_the_grid_earns_its_distance_and_costs_the_other_double():
    game = start("grid")
    assert rewards(game, 0, 1) == [0, 0]
    assert rewards(game, 1, 1) == [1, -2]
    assert rewards(game, IDLE, 0) == [-1, -1]
    assert rewards(game, 1, IDLE) == [0, -3]
    assert game.observe()[:, 0, 0].tolist() == [[0, 0, 1, 0, 0, 0, 1, 0]] * 2


@pytest.mark.parametrize(
    ("name", "selfish", "cooperative"), [("pd", -4, -2), ("grid", -90, 0), ("public-goods", 0, 1)]
)
def test_all_lose_when_all_play_the_defecting_action(name, selfish, cooperative):
    def welfare(choose):
        game = start(name)
        return sum(sum(rewards(game, *map(choose, game.spec.defections))) for _ in range(game.spec.steps))

    assert (welfare(lambda defection: defection), welfare(lambda defection: 1 - defection)) == (
        selfish,
        cooperative,
    )


def test_an_idle_agent_tosses_a_coin():
    actions = np.zeros((2, 1, 1000), int)
    actions[0] = IDLE
    defected = start("pd", episodes=1000).step(actions).rewards[1] == -3
    assert 0.45 < defected.mean() < 0.55


def test_only_a_game_of_one_step_terminates():
    actions = np.zeros((2, 1, 1), int)
    assert start("pd").step(actions).terminated.all()
    assert start("public-goods").step(actions).terminated.all()
    assert start("conflict").step(actions).terminated is None


@pytest.mark.parametrize("name", ["pd", "grid", "conflict"])
def test_a_game_for_two_refuses_a_third(name):
    with pytest.raises(BadInput, match="for 2 agents, not 3"):
        plan_for(f"game={name} agents=3")
