"""LIO's incentives and their gradient, in one process."""

import itertools

import numpy as np
import pytest
import torch

from agent_node.learners.adam import Adam
from agent_node.lio.protocol import Lio
from agent_node.networks.batch import Batch
from agent_node.networks.mlp import Mlp
from agent_node.seat import Spaces
from quidpro.dice import Dice
from quidpro.errors import BadInput
from tests.support.in_process import Stage
from tests.support.runs import plan_for

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SMALL = "protocol=lio episodes=3 learner.hidden=5 protocol.hidden=6"
COIN, CROWD = "game=coin agents=3 game.steps=6", "game=tests.support.zoo:Crowd"


def perceptron(weights, x, sizes, activation):
    for depth, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        layer, weights = weights.tensor_split([(inputs + 1) * outputs])
        layer = layer.reshape(inputs + 1, outputs)
        x = (activation(x) if depth else x) @ layer[:-1] + layer[-1]
    return x


def doubles(array):
    return torch.tensor(np.array(array, float))


def log_chosen(weights, rollout, actions):
    seen = doubles(rollout.observations[:-1, 0])
    logits = perceptron(weights, seen, [seen.shape[-1], 5, 5, actions], torch.nn.functional.elu)
    if rollout.allowed is not None:
        logits = logits.masked_fill(torch.tensor(~rollout.allowed[:, 0]), -1e9)
    taken = torch.tensor(rollout.actions[:, 0]).long()[..., None]
    return logits.log_softmax(-1).gather(-1, taken)[..., 0] * doubles(rollout.active[:, 0])


def record_rollouts(stage):
    rollouts = {}
    for name in stage.plan.agents:
        learner = stage.roles[name].learner

        def begin(rollout, name=name, begin=learner.begin):
            rollouts[rollout.epoch, int(name)] = rollout
            begin(rollout)

        learner.begin = begin
    return rollouts


@pytest.mark.parametrize("game", [COIN, f"{CROWD} seed=1"])
def test_the_incentive_gradient_is_that_of_autograd_through_the_recipients_steps(game):
    stage = Stage(f"{SMALL} {game} learner.gae_lambda=0.7 learner.lr=0.05 protocol.cost=0.001")
    rollouts, gamma = record_rollouts(stage), stage.plan.game.gamma
    learners, giver = [stage.roles[name].learner for name in "012"], stage.roles["1"].protocol.giver
    stage.play(2)
    before, own = [doubles(one.actor.array[0]) for one in learners], doubles(giver.network.array[0])
    stage.play()
    after = [doubles(one.actor.array[0]) for one in learners]
    step_sizes = [doubles(one.actor_adam.step_sizes()[0]) for one in learners]
    found = []
    giver.adam.step = lambda gradient, *_: found.append(gradient[0])
    stage.play()

    actions, first = stage.plan.game.action_counts[0], [rollouts[3, agent] for agent in range(3)]
    met = {j: doubles(first[1].active & first[j].active)[:, 0] for j in (0, 2)}
    moves = [doubles(np.eye(actions)[first[j].actions[:, 0]]) * met[j][..., None] for j in (0, 2)]
    seen = torch.cat([doubles(first[1].observations[:-1, 0]), *moves], -1)
    incentives = 2 * perceptron(own.requires_grad_(), seen, [seen.shape[-1], 6, 6, 2], torch.relu).sigmoid()
    advantages = doubles(giver.advantages(rollouts[4, 1])).reshape(-1, 3)
    loss = 0
    for place, j in enumerate((0, 2)):
        given = incentives[..., place] * met[j]
        loss += 0.001 * sum(gamma**step * row.sum() for step, row in enumerate(given))
        returns, carried = [], 0
        for row, active in reversed(list(zip(given, doubles(first[j].active[:, 0]), strict=True))):
            returns.insert(0, row + carried)
            carried = gamma * (1 - 0.3 * active) * returns[0]
        objective = (torch.stack(returns) * log_chosen(before[j].requires_grad_(), first[j], actions)).sum()
        step = step_sizes[j] * torch.autograd.grad(objective, before[j], create_graph=True)[0]
        # The rest of the real step does not depend on these incentives.
        loss -= (advantages * log_chosen(after[j] + step - step.detach(), rollouts[4, j], actions)).sum()
    expected = torch.autograd.grad(loss, own)[0].numpy()
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(found[0], expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("sizes", [[3, 2], [3, 4, 2], [40, 7, 5, 3]])
@pytest.mark.parametrize("activation", ["elu", "relu"])
def test_a_directional_derivative_is_that_of_autograd(sizes, activation):
    network, draws = Mlp(sizes, Dice(range(2), "test"), activation), np.random.default_rng(0)
    inputs, direction = draws.integers(2, size=(2, 130, sizes[0]), dtype=np.uint8), network.array[::-1]
    found = network.directional_derivative(Batch(inputs), direction)
    expected = torch.autograd.functional.jvp(
        lambda weights: perceptron(
            weights, doubles(inputs[1]), sizes, getattr(torch.nn.functional, activation)
        ),
        doubles(network.array[1]),
        doubles(direction[1]),
    )
    np.testing.assert_allclose(np.array(found)[:, 1], torch.stack(expected), atol=1e-5)


def test_step_sizes_are_the_finite_differences_of_an_adam_step():
    def last_step(nudge):
        network = Mlp([2, 2], Dice(range(2), "test"))
        adam, draws = Adam(network, max_norm=1), np.random.default_rng(0)
        for _ in range(50):
            adam.step(draws.normal(size=(2, 6)).astype(np.float32), 0.1)
        # At a gradient of 0, neither its square nor the norm has a slope.
        adam.step(np.float32([[nudge, 4, 0, 0, 0, 0]] * 2), 0.1, np.array([True, False]))
        return network.array[:, 0], adam.step_sizes()[:, 0]

    slopes = (last_step(-0.05)[0] - last_step(0.05)[0]) / 0.1
    assert slopes[0] > 0 == slopes[1]
    np.testing.assert_allclose(last_step(0)[1], slopes, rtol=1e-2)


def test_incentives_add_to_the_recipients_rewards_and_cost_the_giver_none():
    stage = Stage(f"{SMALL} game=ipd game.steps=4")
    figures = stage.play()
    for giver, recipient in ("01", "10"):
        extra = figures[recipient][f"shaped_return_{recipient}"] - figures["env"][f"return_{recipient}"]
        assert 0 < extra < 4 * 3 and extra == pytest.approx(4 * figures[giver]["mean_incentive"], rel=1e-5)


@pytest.mark.parametrize(("alternate", "policy_steps"), [("true", 2), ("false", 4)])
def test_incentives_learn_in_even_epochs_and_policies_in_the_others_or_all(alternate, policy_steps):
    stage = Stage(f"{SMALL} game=pd protocol.alternate={alternate}")
    stage.play(4)
    state = stage.roles["0"].state()
    assert (state["learner/actor/steps"], state["protocol/incentives/steps"]) == (policy_steps, 2)


@pytest.mark.parametrize("words", ["frozen=1", "selfish=1", "network.outage.agents=1"])
def test_nothing_is_gained_from_a_peer_that_reports_no_step(words):
    stage = Stage(f"{SMALL} game=pd protocol.cost=0 {words}")
    before = stage.roles["0"].protocol.giver.network.array.copy()
    stage.play(2)
    np.testing.assert_equal(stage.roles["0"].protocol.giver.network.array, before)


def test_agents_learn_to_cooperate_in_the_prisoners_dilemma():
    figures = Stage("protocol=lio game=ipd game.steps=5 episodes=64 profile=tuned network.window=5").play(90)
    assert figures["env"]["cooperation_rate"] > 0.8


@pytest.mark.parametrize("words", ["game=harvest agents=6 game.steps=4 network.loss=0.2", CROWD])
def test_a_seed_learns_the_same_alone_as_among_others(words):
    words = f"protocol=lio episodes=1 learner.hidden=5 learner.gae_lambda=0.7 {words}"
    together, alone = Stage(f"{words} seeds=3"), Stage(f"{words} seed=2")
    together.play(4), alone.play(4)
    among_others = {name: array[2:] for name, array in together.roles["0"].state().items()}
    np.testing.assert_equal(alone.roles["0"].state(), among_others)


@pytest.mark.parametrize("words", ["learner.hidden=64", "learner.hidden=1 history=2"])
def test_the_declared_size_is_that_of_the_largest_round(words):
    stage = Stage(f"protocol=lio game=ipd game.steps=9 {words}")
    stage.play(2)
    agent = stage.roles["0"]
    sent = [agent.mesh.meter.traffic["0", "1", kind].payload_bytes for kind in ("weights", "trajectories")]
    spaces = Spaces(agent.learner.spaces.observation_size, 2)
    assert Lio.round_bytes(agent.protocol.settings, stage.plan, spaces) == max(sent)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learner=ppo", "^learner=ppo"),
        ("population.1.learner=random", "population.1.learner=random"),
        ("learner.network=gru", "learner.network=gru"),
        ("learner.normalise=true", "learner.normalise"),
        ("population.1.learner.hidden=3", "learner.hidden differs"),
        ("population.1.protocol.max_incentive=3", "protocol.max_incentive differs"),
    ],
)
def test_what_it_cannot_serve_is_refused_by_name(words, cause):
    with pytest.raises(BadInput, match=cause):
        plan_for(f"protocol=lio {words}")


@pytest.mark.parametrize("words", ["game=cleanup", "game=coin agents=12"])
def test_a_games_recipe_for_normalised_advantages_does_not_replace_lios(words):
    assert plan_for(f"protocol=lio profile=tuned {words}").run.learner.options["entropy"] == 0.1


def test_agents_with_different_spaces_are_refused():
    plan = plan_for("protocol=lio game=ipd")
    uneven = plan.model_copy(update={"game": plan.game.model_copy(update={"action_counts": (2, 3)})})
    with pytest.raises(BadInput, match="size of their actions"):
        Lio.check(Lio.Settings(), uneven)
