import numpy as np
import pytest
import torch

from agent_node.learners.averages import shares_of, standardised
from agent_node.learners.distributions import categorical, gaussian
from agent_node.learners.losses import clipped_policy_loss
from quidpro.dice import Dice
from tests.support.in_process import Stage

DICE = Dice(range(2), "test")


def test_a_categorical_policy_is_torchs_over_the_allowed_actions():
    logits, actions = torch.from_numpy(DICE.normal(40, 4)), DICE.integers(4, 40)
    allowed = (DICE.uniform(40, 4) < 0.6) | (actions[..., None] == np.arange(4))
    policy = torch.distributions.Categorical(
        logits=logits.masked_fill(torch.from_numpy(~allowed), -torch.inf)
    )
    expected = policy.log_prob(torch.from_numpy(actions)), policy.entropy()
    torch.testing.assert_close(categorical(logits, actions, allowed), expected)


def test_a_gaussian_policy_is_torchs():
    outputs, actions = torch.from_numpy(DICE.uniform(40, 6)), DICE.normal(40, 3)
    policy = torch.distributions.Normal(outputs[..., :3], (outputs[..., 3:] - 0.5).exp())
    expected = policy.log_prob(torch.from_numpy(actions)).sum(-1), policy.entropy().sum(-1)
    torch.testing.assert_close(gaussian(outputs, actions), expected)


def test_the_clip_takes_away_the_gain_from_a_ratio_but_not_the_loss():
    ratios, advantages = torch.tensor([[2, 2, 0.5, 0.5], [1, -1, 1, -1]])
    assert clipped_policy_loss(ratios.log(), advantages, 0.2).tolist() == pytest.approx([-1.2, 2, -0.5, 0.8])


@pytest.mark.parametrize(("network", "sizes"), [("mlp", [7, 7, 6]), ("gru", [10, 5, 5])])
def test_each_pass_takes_every_row_once_in_minibatches(network, sizes):
    stage = Stage(f"learner=ppo learner.network={network} learner.minibatches=3 game.steps=5 episodes=4")
    learner, seen = stage.roles["0"].learner, []
    learner.actor.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].array[0]))
    stage.play()
    whole, *parts = seen
    assert [len(part) for part in parts] == sizes * 4
    assert sorted(map(bytes, np.concatenate(parts[3:6]))) == sorted(map(bytes, whole))
    assert not np.array_equal(np.concatenate(parts[:3]), np.concatenate(parts[3:6]))
    if network == "gru":
        assert any(np.array_equal(parts[1], whole[episode::4]) for episode in range(4))


def test_advantages_are_standardised_over_each_seeds_active_rows():
    values, counted = np.float32([[1, 3, 99], [5, 5, 5]]), np.array([[1, 1, 0], [1, 1, 1]], bool)
    np.testing.assert_allclose(standardised(values, shares_of(counted))[:, :2], [[-1, 1], [0, 0]], atol=0.01)


def test_the_clip_limits_how_far_many_passes_move_the_policy():
    def entropy(clip):
        words = f"game=pd protocol=none learner=ppo learner.passes=60 learner.lr=0.01 learner.clip={clip}"
        return Stage(words).play()["0"]["entropy"][0]

    assert entropy(100) < 0.1 and entropy(0.05) > 0.5


def test_independent_learners_end_in_mutual_defection():
    welfare = Stage("game=pd protocol=none learner=ppo profile=tuned seeds=3").play(80)["env"]["efficiency"]
    assert welfare.max() < -3.95
