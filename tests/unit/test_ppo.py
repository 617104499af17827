import numpy as np
import pytest
import torch
from agent_node.learners.gradients import PolicyPass, ValuePass, shares_of, standardised

from agent_node.learners.ppo import clipped_surrogate
from agent_node.networks.batch import Batch
from agent_node.networks.mlp import Mlp
from quidpro.dice import Dice
from tests.support.in_process import Stage

DICE = Dice(range(2), "test")
INPUTS, TARGETS = DICE.uniform(40, 3), DICE.uniform(40) - 0.5
SHARES = shares_of(DICE.uniform(40) < 0.7)


def by_autograd(network, losses):
    return torch.autograd.grad((losses * torch.from_numpy(SHARES)).sum(), network.weights)[0].numpy()


def test_the_critics_gradient_is_that_of_the_squared_error():
    critic = Mlp([3, 5, 1], DICE)
    losses = (critic(Batch(INPUTS))[..., 0] - torch.from_numpy(TARGETS)).square()
    gradient = ValuePass(critic, Batch(INPUTS)).gradient(TARGETS, SHARES)
    np.testing.assert_allclose(gradient, by_autograd(critic, losses), atol=1e-6)


def test_the_actors_gradient_is_that_of_the_clipped_objective_over_the_allowed_actions():
    actor, actions = Mlp([3, 5, 4], DICE), DICE.integers(4, 40)
    allowed = (DICE.uniform(40, 4) < 0.6) | (actions[..., None] == np.arange(4))
    choices = PolicyPass(actor, Batch(INPUTS), actions, allowed)
    log_before = choices.log_chosen + DICE.uniform(40) - 0.5
    _, slope = clipped_surrogate(choices.log_chosen - log_before, TARGETS, 0.2)
    assert 0.1 < np.mean(slope == 0) < 0.9

    logits = actor(Batch(INPUTS)).masked_fill(torch.from_numpy(~allowed), -1e9)
    policy, advantages = torch.distributions.Categorical(logits=logits), torch.from_numpy(TARGETS)
    ratios = (policy.log_prob(torch.from_numpy(actions)) - torch.from_numpy(log_before)).exp()
    objective = (
        torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages) + 0.3 * policy.entropy()
    )
    np.testing.assert_allclose(
        choices.gradient(slope, 0.3, SHARES), by_autograd(actor, -objective), atol=1e-6
    )


def test_advantages_are_standardised_over_each_seeds_active_rows():
    values, counted = np.float32([[1, 3, 99], [5, 5, 5]]), np.array([[1, 1, 0], [1, 1, 1]], bool)
    np.testing.assert_allclose(standardised(values, shares_of(counted))[:, :2], [[-1, 1], [0, 0]], atol=0.01)


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(FloatingPointError):
        ValuePass(Mlp([3, 1], DICE), Batch(INPUTS)).gradient(TARGETS * np.nan, SHARES)


def test_the_clip_limits_how_far_many_passes_move_the_policy():
    def entropy(clip):
        words = f"game=pd protocol=none learner=ppo learner.passes=60 learner.lr=0.01 learner.clip={clip}"
        return Stage(words).play()["0"]["entropy"][0]

    assert entropy(100) < 0.1 and entropy(0.05) > 0.5


def test_independent_learners_end_in_mutual_defection():
    welfare = Stage("game=pd protocol=none learner=ppo profile=tuned seeds=3").play(80)["env"]["efficiency"]
    assert welfare.max() < -3.95
