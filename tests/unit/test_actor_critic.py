import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_node.learners.actor_critic import ActorCritic
from agent_node.learners.returns import discounted_sums, lambda_returns, linear_decay
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from agent_node.spaces import learner_spaces
from tests.support.runs import plan_for

SPACES = Spaces(observation_size=5, action_count=3)


def column(*values, dtype=np.float32):
    return np.array(values, dtype).reshape(-1, 1, 1)


def learner_and_rollout(words="", spaces=SPACES):
    plan = plan_for(f"seeds=3 episodes=4 game.steps=6 {words}")
    seat = Seat(plan, plan.run.all_seeds, "0")
    learner = ActorCritic(ActorCritic.Settings(**plan.run.learner.options), seat, spaces)
    rollout = Rollout(seat, spaces, 1, "float32")
    rng = np.random.default_rng(0)
    rollout.observations[:] = rng.random(rollout.observations.shape)
    rollout.actions[:] = rng.integers(spaces.action_count, size=rollout.actions.shape)
    rollout.shaped[:] = rng.normal(size=rollout.shaped.shape)
    learner.begin(rollout)
    return learner, rollout


@given(st.lists(st.floats(-5, 5, width=32), min_size=1, max_size=40), st.floats(0, 1))
def test_discounted_sums_follow_their_recursion(terms, discount):
    expected = [0.0]
    for term in reversed(terms):
        expected.insert(0, term + discount * expected[0])
    np.testing.assert_allclose(discounted_sums(column(*terms), discount).ravel(), expected[:-1], atol=1e-4)


def test_lambda_returns_bootstrap_nothing_past_the_end():
    rewards, values, active = column(1, 2, 0), column(10, 20, 30), column(1, 1, 0, dtype=bool)
    # G1 = 2, and G0 = 1 + 0.5 · (0.5 · 20 + 0.5 · 2).
    assert lambda_returns(rewards, values, active, gamma=0.5, lam=0.5).ravel().tolist() == [6.5, 2, 0]
    assert lambda_returns(rewards, values, active, gamma=0.5, lam=1).ravel().tolist() == [2, 2, 0]


@pytest.mark.parametrize("window", [1, 2, 4])
@pytest.mark.parametrize("ahead", [0, 1])
def test_values_are_the_same_in_any_window_whether_or_not_the_next_action_is_taken_first(window, ahead):
    learner, rollout = learner_and_rollout()
    whole = learner.values(rollout, slice(0, 6))
    for start in range(0, 6, window):
        stop = min(start + window, 6)
        learner.act(rollout, min(stop - 1 + ahead, 5))
        for _ in range(2):
            np.testing.assert_allclose(
                learner.values(rollout, slice(start, stop)), whole[start : stop + 1], atol=1e-6
            )


def test_a_schedule_depends_on_the_epoch_alone():
    assert [linear_decay(epoch, 1, 0.5, 2) for epoch in (1, 2, 3, 99)] == [1, 0.75, 0.5, 0.5]
    assert linear_decay(99, 1, 0.5, 0) == 1


@pytest.mark.parametrize("profile", ["paper", "tuned"])
def test_one_seeds_rewards_never_move_anothers_weights(profile):
    def weights_after(scale):
        learner, rollout = learner_and_rollout(f"profile={profile}")
        rollout.shaped[:, 1] *= scale
        for _ in range(3):
            learner.update(rollout)
        return np.concatenate([learner.actor.array, learner.critic.array], axis=1)

    usual, disturbed = weights_after(1), weights_after(-1000)
    assert [np.array_equal(usual[seed], disturbed[seed]) for seed in range(3)] == [True, False, True]


def test_what_follows_an_episodes_end_is_not_learnt_from():
    def weights_after(filler):
        learner, rollout = learner_and_rollout("profile=tuned")
        rollout.active[3:, :, 0], rollout.shaped[3:, :, 0], rollout.observations[3:, :, 0] = False, 0, filler
        learner.update(rollout)
        return np.concatenate([learner.actor.array, learner.critic.array], axis=1)

    assert np.array_equal(weights_after(0), weights_after(7))


def test_a_rewarded_action_becomes_the_policy():
    learner, rollout = learner_and_rollout("game.gamma=0 learner.lr=0.02")
    rollout.shaped[:] = rollout.actions == 2
    for _ in range(40):
        learner.update(rollout)
    assert np.mean([learner.act(rollout, step) == 2 for step in range(6)]) > 0.9


def test_a_forbidden_action_is_never_taken():
    learner, rollout = learner_and_rollout()
    for step in range(6):
        rollout.allow(step, 1, np.zeros((3, 4), bool))
    assert {action for step in range(6) for action in learner.act(rollout, step).ravel()} == {0, 2}


def test_a_history_holds_the_newest_observation_first_with_the_actions_between():
    _, rollout = learner_and_rollout(
        spaces=learner_spaces(plan_for("game=pd").game, 0, Spaces(1, 2), history=3)
    )
    rollout.observations[:] = 0
    for step, action in enumerate([1, 0, 1, 1]):
        rollout.see(step, np.full((3, 4, 1), 10 + step))
        rollout.actions[step] = action
    assert rollout.observations[1, 0, 0].tolist() == [11, 0, 1, 10, 0, 0, 0]
    assert rollout.observations[3, 0, 0].tolist() == [13, 0, 1, 12, 1, 0, 11]
