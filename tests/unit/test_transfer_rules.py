"""The rules of transfer, on small literal arrays and on any."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quidpro.plugins.checks import BadPlugin
from quidpro.transfer_rules import find_rule


def transfers(name, rewards, playing=True):
    rewards = np.reshape(rewards, (-1, 1, 1)).astype(float)
    playing = np.broadcast_to(np.reshape(playing, (-1, 1, 1)), rewards.shape)
    return find_rule(name)(rewards * playing, playing).ravel()


@pytest.mark.parametrize(
    ("name", "rewards", "payoffs"),
    [
        ("compensation", [1, -2, 0], [-1, 0, 0]),
        ("compensation", [3, 1, -2], [1.5, 0.5, 0]),
        ("compensation", [0, -3, -1], [0, -3, -1]),
        ("pool", [4, -1, 0], [1, 1, 1]),
        ("pool-0.5", [4, -1, 0], [2.5, 0, 0.5]),
    ],
)
def test_payoffs(name, rewards, payoffs):
    assert rewards + transfers(name, rewards) == pytest.approx(payoffs)


@pytest.mark.parametrize("name", ["compensation", "pool", "pool-0.25"])
@given(st.lists(st.tuples(st.floats(-100, 100), st.booleans()), min_size=2, max_size=20))
def test_transfers_sum_to_zero_among_those_who_play(name, agents):
    rewards, playing = map(np.array, zip(*agents, strict=True))
    received = transfers(name, rewards, playing)
    assert abs(received.sum()) < 1e-9 and not received[~playing].any()


def mint(rewards, playing):
    return 1.0 * playing


def pay_the_last(rewards, playing):
    return np.array([-rewards[0], rewards[0]])


def total(rewards, playing):
    return rewards.sum(axis=0)


@pytest.mark.parametrize(
    ("name", "mistake"), [("mint", "sum to 1, and not"), ("pay_the_last", "did not play"), ("total", "shape")]
)
def test_a_users_rule_may_only_move_rewards_between_those_who_play(name, mistake):
    with pytest.raises(BadPlugin, match=f"{name} returned.*{mistake}"):
        transfers(f"{__name__}:{name}", [1, 1], [True, False])
