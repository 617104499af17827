"""The estimators, on real networks and negotiations, against autograd on the objectives as written."""

import hypothesis
import hypothesis.extra.numpy
import numpy as np
import pytest
import torch

from agent_node.agent import Agent
from agent_node.dcl.decisions import Decisions
from agent_node.dcl.distinct_inputs import DistinctInputs
from agent_node.dcl.estimators import Sample, authors, exact, lemma
from env_server.server import EnvServer
from tests.support.runs import memory_meshes, plan_for, together

ME, WEIGHT, TEMPERATURE = 1, 1.7, 2.0


def in_torch(mlp, x):
    """The network in plain torch, apart from the kernels that DCL runs."""
    return mlp._unfused(mlp.weights, x)


class Case:
    """One agent's update inputs after a first epoch, with its networks as torch functions of plain rows."""

    def __init__(self, words):
        plan = plan_for(f"protocol=dcl seeds=2 episodes=6 learner.incentive_weight={WEIGHT} {words}")
        roles = {
            name: (EnvServer if name == "env" else Agent)(plan, plan.run.all_seeds, mesh)
            for name, mesh in memory_meshes(plan).items()
        }
        self.learner = learner = roles[str(ME)].learner
        update = learner.update

        def keep_and_update(rollout):
            self.batch = Decisions(rollout, learner.buffer, learner.plans, ME, centre_returns=False)
            return update(rollout)

        learner.update = keep_and_update
        together(*(role.play(1) for role in roles.values()))
        self.inputs = learner.inputs(self.batch)
        self.agents = range(plan.run.agents)
        self.action_logits, self.proposal_logits = (
            in_torch(network.stack, self.view(ME)).detach().requires_grad_()
            for network in (learner.action, learner.proposal)
        )
        self.q_a = self.q(self.features(self.batch.fallbacks))

    def view(self, agent):
        return torch.tensor(self.batch.views[agent], dtype=torch.float32)

    def features(self, joint, own=None):
        if own is not None:
            joint = joint.copy()
            joint[ME] = own
        return torch.tensor(self.learner.plans.features(self.learner.plans.terms(joint)))

    def run(self, name, features):
        """[agent, seed, row, output]"""
        networks = (getattr(model, name).stack for model in self.learner.models)
        return torch.stack(
            [in_torch(mlp, torch.cat([self.view(j), features], -1)) for j, mlp in enumerate(networks)]
        )

    def q(self, features):
        return self.run("critic", features)[..., 0]


@pytest.fixture(
    scope="module",
    params=[
        "game=public-goods agents=3 protocol.conditional=true",
        "game=grid game.steps=5 protocol.plan_steps=2 protocol.decentralized=true",
        "game=coin agents=3 game.steps=3",
    ],
)
def case(request):
    return Case(request.param)


def choice_last(array):
    return torch.tensor(np.moveaxis(array, 0, -1))


def assert_is_gradient(found, objective, logits):
    (expected,) = torch.autograd.grad(objective.sum(), logits, retain_graph=True)
    assert expected.abs().max() > 1e-5
    torch.testing.assert_close(choice_last(found).float(), expected, rtol=1e-3, atol=1e-6)


def gumbel_softmax(logits, noise):
    soft = ((logits + noise) / TEMPERATURE).softmax(-1)
    return torch.nn.functional.one_hot(soft.argmax(-1), soft.shape[-1]) + (soft - soft.detach())


class Drawn:
    """A sample for the estimators, and the same draws in torch with their straight-through gradients."""

    def __init__(self, case):
        batch, random = case.batch, np.random.default_rng(0)
        count = case.proposal_logits.shape[-1]
        # Noise under which the agent's proposals are those that it made.
        proposal_noise = random.uniform(size=(count, *batch.active.shape)).astype(np.float32)
        proposal_noise += 4 * np.equal.outer(np.arange(count), batch.proposals[ME])
        commitment_noise = random.gumbel(size=(2, *batch.proposals.shape)).astype(np.float32)
        commitment_noise[1] += 1
        self.sample = Sample(case.inputs, proposal_noise, commitment_noise, TEMPERATURE)

        m = gumbel_softmax(case.proposal_logits, choice_last(proposal_noise))
        features = sum(m[..., own, None] * case.features(batch.proposals, own) for own in range(count))
        self.logits, self.q_m = case.run("commitment", features), case.q(features)
        c = gumbel_softmax(self.logits, choice_last(commitment_noise))
        self.c, self.gain = c[..., 1], (self.q_m - case.q_a)[ME].detach()
        self.agreed = self.c.detach().prod(0)
        self.log_psi = (c.detach() * self.logits.log_softmax(-1)).sum(-1)
        self.log_phi = (m.detach() * case.proposal_logits.log_softmax(-1)).sum(-1)
        self.log_pi = torch.distributions.Categorical(logits=case.action_logits).log_prob(
            torch.tensor(batch.fallbacks[ME])
        )

    def assert_estimates(self, case, estimate, action, proposal, commitment):
        assert_is_gradient(estimate.action, action, case.action_logits)
        assert_is_gradient(estimate.proposal, proposal, case.proposal_logits)
        only_mine = estimate.commitment[:, None] * (np.arange(len(self.c)) == ME)[:, None, None]
        assert_is_gradient(only_mine, commitment, self.logits)


def test_the_lemma_estimator_is_lemma_5_1(case):
    x = Drawn(case)
    through = [
        x.agreed * x.gain * x.log_psi[j] + x.gain * x.c.detach()[np.arange(len(x.c)) != j].prod(0) * x.c[j]
        for j in case.agents
    ]
    x.assert_estimates(
        case,
        lemma(x.sample),
        action=(1 - x.agreed) * case.q_a[ME].detach() * x.log_pi,
        proposal=x.agreed * x.gain * x.log_phi + sum(through) - WEIGHT * (case.q_a - x.q_m).relu().sum(0),
        commitment=through[ME],
    )


def test_the_authors_estimator_has_the_losses_of_their_code(case):
    x, q_a = Drawn(case), case.q_a[ME].detach()
    q_x, penalty = q_a + x.agreed * x.gain, WEIGHT * (case.q_a - x.q_m).relu().square().sum(0).detach()
    x.assert_estimates(
        case,
        authors(x.sample),
        action=x.agreed * q_a * x.log_pi,
        proposal=q_x * (x.log_phi + x.log_psi.sum(0)) + x.gain * (x.c**4).sum(0) - penalty * x.log_phi,
        commitment=q_x * x.log_psi[ME] + x.agreed * x.gain * x.c[ME] ** 4,
    )


def test_the_exact_estimator_sums_over_the_agents_own_choices(case):
    batch = case.batch
    random_plans = np.random.default_rng(0).integers(2, size=batch.proposals.shape)
    estimate = exact(case.inputs, random_plans)

    pi, phi = case.action_logits.softmax(-1), case.proposal_logits.softmax(-1)
    action = sum(
        pi[..., own] * case.q(case.features(batch.fallbacks, own))[ME] for own in range(pi.shape[-1])
    )
    assert_is_gradient(estimate.action, action, case.action_logits)

    proposal = 0
    for own in range(phi.shape[-1]):
        features = case.features(batch.proposals, own)
        gains, agreed = (
            case.q(features) - case.q_a,
            case.run("commitment", features).softmax(-1)[..., 1].prod(0),
        )
        proposal += phi[..., own] * (agreed * gains[ME] + WEIGHT * gains.clamp(max=0).sum(0))
    assert_is_gradient(estimate.proposal, proposal, case.proposal_logits)

    for variant, joint in enumerate((batch.proposals, random_plans)):
        features = case.features(joint)
        logits = case.run("commitment", features)[ME]
        objective = logits.softmax(-1)[..., 1] * (case.q(features) - case.q_a)[ME]
        assert_is_gradient(estimate.commitment[:, variant], objective, logits)


def test_a_step_on_distinct_inputs_is_the_step_on_all_rows(case):
    batch, critic, steps = case.batch, case.learner.own.critic, []
    output = critic.forward(batch.proposed, batch.views[ME])
    random = np.random.default_rng(0)
    gradient, rows = random.normal(size=output.outputs.shape), random.random(batch.active.shape) < 0.7
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(critic.adam, "step", lambda gradient, *_: steps.append(gradient))
        critic.ascend(output, gradient, rows, lr=1)
    weights = torch.tensor(gradient[0] * rows / rows.sum(axis=1, keepdims=True))
    (expected,) = torch.autograd.grad(
        -(weights * case.q(case.features(batch.proposals))[ME]).sum(), critic.stack.weights
    )
    np.testing.assert_allclose(steps[0], expected, atol=1e-6)


@hypothesis.given(
    hypothesis.extra.numpy.arrays(np.int64, (3, 7), elements=hypothesis.strategies.integers(0, 4))
)
def test_each_seed_runs_each_of_its_inputs_once(keys):
    distinct = DistinctInputs(keys, plans=None)
    inputs = distinct.batch(keys[..., None].astype(np.float32)).array
    assert inputs.shape[1] == max(len(set(own)) for own in keys)
    assert (distinct.expand(inputs[..., 0]) == keys).all()
