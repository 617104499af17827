"""The built-in games, through PettingZoo's interface."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from env_server.games import GAMES
from env_server.pettingzoo import parallel_env
from quidpro.errors import BadInput

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CASES = [*((name, None) for name in GAMES), ("coin", 4), ("harvest", 12), ("public-goods", 5)]


@pytest.mark.parametrize(("game", "agents"), CASES)
def test_every_game_passes_pettingzoos_own_tests(game, agents):
    parallel_api_test(parallel_env(game, agents))
    parallel_seed_test(lambda: parallel_env(game, agents))


@pytest.mark.parametrize("game", GAMES)
def test_observations_lie_in_their_spaces_until_the_time_limit(game):
    env = parallel_env(game, steps=7)
    env.reset(seed=0)
    for _ in range(7):
        observations, _, terminated, truncated, _ = env.step(dict.fromkeys(env.agents, 1))
        assert all(observations[agent] in env.observation_space(agent) for agent in env.possible_agents)
    assert not env.agents and all(truncated.values()) and not any(terminated.values())


def test_a_seed_fixes_a_series_of_different_episodes():
    def starts(seed):
        env = parallel_env("harvest")
        return [env.reset(seed=given)[0]["agent_0"].tolist() for given in (seed, None, None)]

    assert starts(1) == starts(1) != starts(2)
    assert starts(1)[0] != starts(1)[1]


def test_harvest_names_an_agents_neighbours():
    observations, infos = parallel_env("harvest", agents=30).reset(seed=0)
    for agent, view in observations.items():
        assert len(infos[agent]["neighbours"]) == view.reshape(-1, 4)[:, 3].sum()


@pytest.mark.parametrize(
    ("game", "payoffs", "cooperative"),
    [
        ("ipd", [-1, -3, 0, -2], [1, 0, 0, 0]),
        ("stag-hunt", [4, 1, 3, 2], [1, 0, 0, 1]),
        ("chicken", [0, -1, 1, -1000], [1, 1, 1, 0]),
    ],
)
def test_an_iterated_game_pays_by_its_table_and_shows_the_others_last_action(game, payoffs, cooperative):
    env = parallel_env(game, steps=1)
    for first, second in np.ndindex(2, 2):
        assert not env.reset()[0]["agent_0"].any()
        observations, rewards, _, _, infos = env.step({"agent_0": first, "agent_1": second})
        assert list(rewards.values()) == [payoffs[2 * first + second], payoffs[2 * second + first]]
        assert [view.argmax() for view in observations.values()] == [second, first]
        assert infos["agent_0"]["cooperation_rate"] == cooperative[2 * first + second]


def test_a_game_can_be_asked_for_as_pettingzoos_users_would():
    assert parallel_env("Stag_Hunt", render_mode=None).metadata["name"] == "stag-hunt"


def test_misuse_is_refused():
    env = parallel_env("ipd")
    with pytest.raises(RuntimeError, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(ValueError, match="agent_1 needs an action"):
        env.step({"agent_0": 0, "agent_1": -1})
    with pytest.raises(ValueError, match="Did you mean 'coin'"):
        parallel_env("coins")
    with pytest.raises(BadInput, match=r"sise.*steps, gamma, size"):
        parallel_env("coin", sise=3)
