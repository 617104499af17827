"""Action masks, from the game to the learner."""

import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten

from env_server.adapters.actions import Actions
from env_server.deals import Deals
from env_server.pettingzoo import parallel_env
from quidpro.errors import BadFrame
from quidpro.plugins.checks import BadPlugin
from quidpro.wire.frames import ACTION, Frame
from tests.support.in_process import RECORDER, Stage

ZOO = "episodes=4 game=tests.support.zoo"


def bits(*flags):
    return np.int8(flags)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (Discrete(3, start=5), bits(0, 1, 1)),
        (Discrete(3), bits(0, 0, 0)),
        (MultiDiscrete([2, 3], start=[1, -1]), (bits(0, 1), bits(1, 0, 1))),
        (MultiDiscrete([2, 2]), (bits(0, 0), bits(1, 1))),
        (MultiDiscrete([[2, 2], [1, 3]]), ((bits(1, 0), bits(1, 1)), (bits(1), bits(0, 1, 1)))),
        (MultiBinary(3), bits(0, 1, 2)),
        (MultiBinary(2), bits(1, 0)),
        (MultiBinary([2, 2]), bits([2, 0], [1, 2])),
        (Tuple([Discrete(2), MultiBinary(2)]), (None, bits(2, 1))),
        (
            Dict(move=MultiDiscrete([2, 2]), fire=Discrete(2)),
            {"fire": bits(0, 1), "move": (bits(1, 1), bits(1, 0))},
        ),
    ],
)
def test_a_mask_allows_what_gymnasium_samples_under_it(space, mask):
    actions = Actions("a", space)
    space.seed(0)
    allowed = [actions[number] for number in np.flatnonzero(actions.allowed(mask))]
    assert all(action in space for action in allowed)
    sampled = {tuple(flatten(space, space.sample(mask))) for _ in range(100)}
    assert {tuple(flatten(space, action)) for action in allowed} == sampled


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (MultiDiscrete([2, 3]), [0.0, 1.0, 1.0, 0.0, 1.0], [[1, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), [[0, 1], [1, 0, 1]], [[1, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), [1, 0, 0, 0, 0, 1], [[0, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), [[1, 0, 0], [0, 0, 1]], [[0, 0], [1, 2]]),
        (MultiDiscrete([3, 3]), np.eye(3, dtype=bool), [[0, 0], [1, 1], [2, 2]]),
        (MultiDiscrete([3, 3]), np.eye(3)[1:], [[1, 2]]),
        (MultiDiscrete([2, 2]), [1, 0, 0, 1], [[0, 1]]),
        (MultiBinary(3), [1, 0, 0, 1, 1, 1], [[0, 1, 0], [0, 1, 1]]),
        (Tuple([Discrete(2), Discrete(3)]), [0, 1, 0, 0, 1], [[1, 2]]),
    ],
)
def test_a_mask_may_list_the_parts_in_a_row_or_every_combination(space, mask, allowed):
    actions = Actions("a", space)
    assert [list(actions[number]) for number in np.flatnonzero(actions.allowed(mask))] == allowed


@pytest.mark.parametrize(
    ("space", "mask", "cause"),
    [
        (Discrete(3), [1, 1], "3 entries"),
        (Discrete(2), [0, -np.inf], "each 0 or 1"),
        (MultiDiscrete([2, 3]), [1] * 4, "5 entries in a row"),
        (MultiDiscrete([2, 3]), (bits(1, 1),), "1 parts, not 2"),
        (MultiDiscrete([2, 3]), np.ones((3, 2)), r"the shape \[2, 3\]"),
        (MultiDiscrete([2, 2]), np.eye(2), "parts or combinations"),
        (MultiBinary(2), [True, False], "2 allows both"),
        (Dict(move=Discrete(2)), {"mvoe": [1, 0]}, "no part 'mvoe'"),
    ],
)
def test_a_mask_that_fits_in_no_way_or_in_two_is_refused(space, mask, cause):
    with pytest.raises(BadPlugin, match=f"agent 'a'(?s:.*){cause}"):
        Actions("a", space).allowed(mask)


@pytest.mark.parametrize(
    "words",
    [
        "Dials game.sizes=[2,2]",
        "Dials",
        "Dials game.form=tuple learner=ppo",
        "Dials game.form=tuple game.as_tuple=true learner=random",
        "OneDoor",
        "OneDoor game.key=observations game.declared=true",
        "OneDoor game.key=obs game.mask_key=action_masks",
        "OneDoor protocol=gifting protocol.kind=budget",
        "OneDoor protocol=mediator protocol.plan_steps=3",
        "OneDoor protocol=mediator network.loss=0.3",
    ],
)
def test_no_illegal_action_is_played(words):
    figures = Stage(f"{ZOO}:{words}").play(2)["env"]
    assert figures["return_0"] == figures["return_1"] == 10


def test_a_tuple_of_actions_needs_no_mask():
    assert 0 < Stage(f"{ZOO}:Dials game.form=absent game.as_tuple=true").play()["env"]["return_0"] < 10


def test_policies_are_trained_under_the_mask():
    assert Stage(f"{ZOO}:OneDoor").play()["0"]["entropy"] == 0
    assert Stage(f"{ZOO}:OneDoor protocol=mediator").play()["mediator"]["mediator_entropy"] == 0


def test_a_protocols_own_action_and_limits_join_the_mask():
    stage = Stage(f"{ZOO}:Shifts protocol=gifting protocol.kind=budget learner={RECORDER}")
    stage.play()
    assert stage.rollout(0).allowed[:2, 0, 0].tolist() == [
        [True, True, True, False],
        [True, True, False, True],
    ]


def test_an_illegal_choice_ends_the_run_and_earns_nothing():
    stage = Stage(f"{ZOO}:Dials")
    stage.roles["1"].learner.act = lambda rollout, step: np.zeros((1, 4), int)
    with pytest.raises(BadFrame, match=r"role 1.*mask forbids its action 0 at step 0.*rollout\.allowed"):
        stage.play()


def test_a_deal_lapses_once_a_mask_forbids_it():
    deals, own, active = Deals(3, (3, 3), (1, 1)), np.zeros((2, 1, 1), int), np.ones((2, 1, 1), bool)
    frames = [Frame(ACTION, 1, 0, {"deal": np.reshape([1, 1, 1, 1, 2, 1], (2, 3, 1, 1))})] * 2
    played = [deals.enforce(step, frames, own, active, lambda actions: actions == 2) for step in range(3)]
    assert np.reshape(played, (3, 2)).tolist() == [[1, 1], [0, 0], [0, 0]]


def test_parallel_env_shows_a_games_masks():
    env = parallel_env("tests.support.zoo:Shifts")
    assert env.reset()[1]["agent_0"]["action_mask"].tolist() == [1, 1, 1]
    mask = env.step(dict.fromkeys(env.agents, 2))[4]["agent_0"]["action_mask"]
    assert env.action_space("agent_0").sample(mask) < 2 and mask.tolist() == [1, 1, 0]
    with pytest.raises(ValueError, match="agent_0 forbids the action 2"):
        env.step(dict.fromkeys(env.agents, 2))
