"""Torch modules as a learner's networks."""

import copy

import numpy as np
import pytest
import torch
from torch.func import functional_call

from agent_node.learners.losses import policy_loss
from agent_node.networks.batch import Batch
from agent_node.networks.modules import Planes
from agent_node.seat import Spaces
from agent_node.spaces import learner_spaces
from orchestrator.config.idle import idle_keys
from orchestrator.runtime.learner_trials import try_learners
from quidpro import BadInput
from tests.support.in_process import Stage
from tests.support.networks import HERE
from tests.support.runs import plan_for
from tests.unit.test_actor_critic import learner_and_rollout

NETWORKS = ["mlp", "gru", f"{HERE}:plain", f"{HERE}:normalised", f"{HERE}:Lstm"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Transposed", r"returned torch.float32\[4, 7\] for inputs \[7, 4, 3, 3\], not .* \[7, 4\]"),
        ("AcrossRows", "a row's outputs depend on the other rows"),
        ("Squeezed", r"returned torch.float32\[4\] for inputs \[1, 4, 3, 3\]"),
        ("NumpyNoise", "outputs differ between two passes"),
        ("NumpyWeights", "first weights differ"),
        ("Counting", "cannot be saved, since its outputs depend on more"),
        ("ExtraState", "_extra_state cannot be saved"),
        ("Detached", "no gradient reaches"),
        ("probabilities", "no gradient reaches .* not with a softmax"),
        ("Forgetful", r"must return \(outputs, state\)"),
        ("fixed_size", r"for inputs \[rows, \*\(4, 3, 3\)\], RuntimeError: .*mat1"),
        ("shared", "share weights"),
        ("nothing", "not a torch.nn.Module"),
    ],
)
def test_a_faulty_module_is_refused_by_name(name, cause):
    with pytest.raises(BadInput, match=f"^learner.network={HERE}:{name}: .*{cause}"):
        try_learners(plan_for(f"learner.network={HERE}:{name}"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learner.network=rnn", "no network called 'rnn'"),
        ("learner.network=absent:net", "cannot import absent:net"),
        ("game=ipd learner.network=cnn", "learner.network=cnn: it needs planes"),
        ("game=pd learner.network=gru", "cannot be recurrent"),
        ("learner.network=gru learner.layers=0", "needs layers=1 or more"),
        ("learner.device=cuda:99", "learner.device=cuda:99: torch .* cannot use it here"),
        ("learner.device=gpu", "learner.device=gpu: torch .* cannot use it here"),
        ("learner.device=cuda launcher=compose", "launcher=compose gives its workers no device"),
    ],
)
def test_a_network_that_cannot_serve_is_refused(words, cause):
    with pytest.raises(BadInput, match=cause):
        try_learners(plan_for(words))


def test_the_built_in_sizes_have_no_effect_on_a_users_module():
    assert idle_keys({"learner.network": f"{HERE}:plain", "learner.hidden": 5}).keys() == {"learner.hidden"}
    assert not idle_keys({"learner.network": "cnn", "learner.hidden": 5})


def test_a_protocols_features_and_a_history_arrive_as_further_planes():
    game = plan_for("game=harvest").game
    spaces = learner_spaces(game, 0, Spaces(7 * 7 * 4 + 1, 9), history=2)
    now, before = np.random.default_rng(0).random((2, 7, 7, 4))
    features = np.concatenate([now.ravel(), [0.5], np.eye(9)[3], before.ravel(), [0.25]])
    planes = Planes(spaces.planes)(torch.from_numpy(features)).numpy()
    assert planes.shape == spaces.observation_shape == (8 + 11, 7, 7)
    assert np.array_equal(planes[:8], np.concatenate([now, before], axis=-1).transpose(2, 0, 1))
    assert (planes[8:] == np.array([0.5, *np.eye(9)[3], 0.25])[:, None, None]).all()


@pytest.mark.parametrize("protocol", ["si-mate", "mediate", "drive", "gifting", "mediator", "dcl"])
def test_a_cnn_learns_under_each_kind_of_protocol(protocol):
    stage = Stage(
        f"protocol={protocol} learner.network=cnn learner.hidden=8 history=2 game.steps=4 episodes=3"
    )
    before = copy.deepcopy(stage.roles["0"].state())
    stage.play(2)
    moved = {
        name for name, array in stage.roles["0"].state().items() if not np.array_equal(array, before[name])
    }
    assert {name for name in before if name.endswith("/weights")} <= moved


def test_contracts_bargain_beside_a_recurrent_player():
    stage = Stage("game=grid protocol=contract learner.network=gru protocol.explore_epochs=1 episodes=4")
    assert np.isfinite(stage.play(2)["0"]["bargain_entropy"]).all()


@pytest.mark.parametrize("network", NETWORKS[1:])
@pytest.mark.parametrize("learner", ["actor-critic", "ppo learner.minibatches=2"])
def test_a_seed_gets_the_same_bits_alone_and_after_a_restore(network, learner):
    words = f"learner={learner} learner.network={network} game.steps=5 episodes=3 protocol=si-mate"
    together, alone, restored = Stage(f"{words} seeds=2"), *(Stage(f"{words} seed=1") for _ in range(2))
    together.play(3)
    alone.play(2)
    for name, role in restored.roles.items():
        role.restore(copy.deepcopy(alone.roles[name].state()))
    restored.epoch = 2
    restored.play()
    for name, array in together.roles["0"].state().items():
        assert np.array_equal(array[1:], restored.roles["0"].state()[name]), name


def test_dropout_acts_before_a_layer_that_starts_at_zero():
    learner, rollout = learner_and_rollout(f"learner.network={HERE}:starts_at_zero")
    actor, inputs = learner.actor, learner.inputs(rollout)
    assert not actor.copies[0][-1].weight.any()
    actor.assign(actor.array + 1)
    acting = actor.infer(inputs)
    with learner.training_mode():
        assert not np.allclose(actor.infer(inputs), acting)


def test_minibatches_keep_episodes_whole_for_a_critic_that_alone_remembers():
    """With weights that barely move, the critic's loss is the same however the rows are shared out."""
    words = (
        f"learner=ppo learner.network={HERE}:recurrent_critic learner.critic_lr=1e-12 game.steps=4 episodes=2"
    )
    whole, halves = (Stage(f"{words} learner.minibatches={count}").play()["0"] for count in (1, 2))
    assert halves["critic_loss"] == pytest.approx(whole["critic_loss"], rel=1e-5)


@pytest.mark.parametrize("learner", ["actor-critic", "ppo"])
def test_a_seeds_dropout_does_not_depend_on_how_long_the_other_seeds_play(learner):
    words = f"game=tests.support.games:Varies learner={learner} learner.network={HERE}:normalised episodes=1"
    stages = [Stage(f"{words} {seeds}") for seeds in ("seeds=2", "seed=0", "seed=1")]
    for stage in stages:
        stage.play()
    together, *alone = (stage.roles["0"].learner.actor.array for stage in stages)
    assert np.array_equal(together, np.concatenate(alone))


def test_torchs_sequence_layers_learn_in_training_mode_as_a_gpu_needs():
    learner, rollout = learner_and_rollout(f"learner.network={HERE}:Gru")
    modes = set()
    learner.actor.copies[0].register_forward_hook(lambda module, *_: modes.add(module.training))
    learner.update(rollout)
    assert modes == {True}


def test_an_evaluation_moves_no_buffer():
    stage = Stage(f"learner.network={HERE}:normalised learn=false network.window=episode game.steps=4")
    before = copy.deepcopy(stage.roles["0"].state())
    stage.play()
    assert any("running_mean" in name for name in before)
    assert all(np.array_equal(array, before[name]) for name, array in stage.roles["0"].state().items())


@pytest.mark.parametrize("network", ["gru", f"{HERE}:Lstm"])
def test_recurrent_values_step_by_step_are_those_of_whole_episodes_and_start_afresh(network):
    learner, rollout = learner_and_rollout(f"learner.network={network}")
    whole = learner.values(rollout, slice(0, 6))
    for _ in range(2):
        for step in range(6):
            np.testing.assert_allclose(
                learner.values(rollout, slice(step, step + 1)), whole[step : step + 2], atol=1e-6
            )
        learner.begin(rollout)
    rollout.observations[0] += 1
    assert (learner.values(rollout, slice(1, 2))[0] != whole[1]).all()


def test_only_a_recurrent_network_remembers_a_cue():
    def share_named(network):
        stage = Stage(f"game={HERE}:Cue protocol=none learner.network={network} learner.lr=0.01 episodes=200")
        return stage.play(40)["env"]["efficiency"][0] / 2

    assert share_named("gru") > 0.95
    assert 0.4 < share_named("mlp") < 0.6


@pytest.mark.parametrize("network", NETWORKS)
def test_a_copy_of_a_network_follows_its_own_weights(network):
    learner, rollout = learner_and_rollout(f"learner.network={network}")
    actor, inputs = learner.actor, learner.inputs(rollout)
    before = actor.infer(inputs)
    twin = copy.deepcopy(actor)
    twin.assign(twin.array * 2)
    assert np.array_equal(actor.infer(inputs), before) and not np.allclose(twin.infer(inputs), before)
    twin.load_state_dict(actor.state_dict())
    assert np.array_equal(twin.infer(inputs), before)


@pytest.mark.parametrize("network", ["mlp", "gru", f"{HERE}:plain"])
def test_a_step_of_learning_can_be_differentiated(network):
    """How the policy after one step changes with the advantages that the step was taken on."""
    learner, rollout = learner_and_rollout(f"learner.network={network} learner.hidden=6")
    inputs, weights = learner.inputs(rollout), dict(learner.actor.named_parameters())

    def after_a_step(advantages):
        log_chosen, _ = learner.policy(rollout, learner.actor(inputs))
        loss = policy_loss(log_chosen, advantages).sum()
        slopes = torch.autograd.grad(loss, list(weights.values()), create_graph=True)
        stepped = {name: weights[name] - 0.05 * slope for name, slope in zip(weights, slopes, strict=True)}
        return learner.policy(rollout, functional_call(learner.actor, stepped, (inputs,)))[0].sum()

    advantages, direction = torch.randn(2, 3, 24, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad(after_a_step(advantages.requires_grad_()), advantages)
    difference = after_a_step(advantages + 0.05 * direction) - after_a_step(advantages - 0.05 * direction)
    assert (gradient * direction).sum().item() == pytest.approx(difference.item() / 0.1, rel=0.02)


def test_rows_that_are_not_needed_never_reach_a_module():
    learner, _ = learner_and_rollout(f"learner.network={HERE}:plain")
    inputs, needed = np.ones((3, 2, 5), np.float32), np.array([[1, 1], [1, 0], [0, 0]], bool)
    expected = learner.actor.infer(Batch(inputs)) * needed[..., None]
    inputs[~needed] = np.nan
    np.testing.assert_allclose(learner.actor.infer(Batch(inputs, needed=needed)), expected, atol=1e-6)
