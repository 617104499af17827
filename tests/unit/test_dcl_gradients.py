"""Each gradient term against enumeration, on a random game of three agents, with autograd as the judge.

Agent 0 learns. It has three plans, and the others two.
"""

import itertools

import numpy as np
import pytest
import torch

from agent_node.dcl import gradients
from agent_node.learners.softmax import softmax

SHAPE = (3, 2, 2)
AGENTS = range(3)
JOINT = list(itertools.product(*map(range, SHAPE)))
ANSWERS = [np.array(answers) for answers in itertools.product((False, True), repeat=3)]
# Low enough for a straight-through gradient to be all but unbiased.
COLD = 0.01
# Evenly spaced quantiles of the difference between two Gumbel noises.
_QUANTILES = (np.arange(20_000) + 0.5) / 20_000
LOGISTIC = np.log(_QUANTILES / (1 - _QUANTILES))


class Game:
    def __init__(self, seed):
        draw = np.random.default_rng(seed).normal
        self.q = draw(size=(3, *SHAPE))
        self.logits = {
            "pi": draw(size=3),
            "phi": draw(size=3),
            # [refuse or commit, agent, *joint proposal]
            "psi": draw(size=(2, 3, *SHAPE)),
        }
        self.others_pi, self.others_phi = (softmax(draw(size=(2, 2))).T for _ in range(2))
        self.pi, self.phi, self.psi = map(softmax, self.logits.values())

    def chance(self, m, a):
        (phi_1, phi_2), (pi_1, pi_2) = self.others_phi, self.others_pi
        return self.phi[m[0]] * phi_1[m[1]] * phi_2[m[2]] * self.pi[a[0]] * pi_1[a[1]] * pi_2[a[2]]

    def pairs(self):
        """Every joint proposal and joint fallback, with their chance and agent 0's gain."""
        for m, a in itertools.product(JOINT, JOINT):
            yield m, a, self.chance(m, a), self.q[0][m] - self.q[0][a]

    def outcomes(self):
        """The same, with every set of commitments."""
        for (m, a, chance, gain), c in itertools.product(self.pairs(), ANSWERS):
            yield m, a, c, chance * np.prod([self.psi[int(c[j]), j][m] for j in AGENTS]), gain

    def gradient(self, name, objective):
        """Of the objective's expectation, by one policy's logits. It gets ψ(commit), Q(m) and Q(a)."""
        logits = {key: torch.tensor(value, requires_grad=True) for key, value in self.logits.items()}
        pi, phi, psi = (value.softmax(0) for value in logits.values())
        of_m = torch.einsum("i,j,k->ijk", phi, *torch.tensor(self.others_phi)).reshape(-1, 1)
        of_a = torch.einsum("i,j,k->ijk", pi, *torch.tensor(self.others_pi)).reshape(1, -1)
        q = torch.tensor(self.q).reshape(3, -1)
        values = objective(psi[1].reshape(3, -1, 1), q[:, :, None], q[:, None, :])
        return torch.autograd.grad((of_m * of_a * values).sum(), logits[name])[0].numpy()


def value(commit, q_m, q_a):
    return q_a[0] + commit.prod(0) * (q_m[0] - q_a[0])


def shortfall(commit, q_m, q_a):
    return (q_m - q_a).clamp(max=0).sum(0)


@pytest.fixture(params=[0, 1])
def game(request):
    return Game(request.param)


def agrees(found, expected, within=1e-9):
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(found, expected, atol=within * np.abs(expected).max())


def cold_scores(logits):
    return logits[:, None] + np.array([np.zeros_like(LOGISTIC), LOGISTIC])


def test_the_action_term_is_the_gradient_of_the_value(game):
    terms = (
        p * gradients.action_term(game.pi, a[0], c.all(), game.q[0][a]) for _, a, c, p, _ in game.outcomes()
    )
    agrees(sum(terms), game.gradient("pi", value))


def test_the_proposal_term_is_the_gradient_of_the_value(game):
    terms = (
        p * gradients.agreement_term(game.phi, m[0], c.all(), gain) for m, _, c, p, gain in game.outcomes()
    )
    agrees(sum(terms), game.gradient("phi", value))


def test_the_commitment_term_is_the_gradient_of_the_value_for_every_agents_policy(game):
    total = np.zeros_like(game.psi)
    for m, _, c, chance, gain in game.outcomes():
        total[..., *m] += chance * gradients.agreement_term(game.psi[..., *m], c, c.all(), gain)
    agrees(total, game.gradient("psi", value))


def test_the_pivotal_term_counts_the_same_effect_again(game):
    total = np.zeros_like(game.psi)
    for m, j in itertools.product(JOINT, AGENTS):
        gain = sum(chance * gain for proposed, _, chance, gain in game.pairs() if proposed == m)
        scores, gains = cold_scores(game.logits["psi"][:, j, *m]), np.full(len(LOGISTIC), gain)
        others = [k for k in AGENTS if k != j]
        for c in itertools.product((0, 1), repeat=2):
            chance = game.psi[c, others, *m].prod()
            total[:, j, *m] += chance * gradients.pivotal_term(scores, COLD, all(c), gains).mean(axis=1)
    agrees(total, game.gradient("psi", value), within=0.01)


def test_the_influence_term_is_the_gradient_through_everyones_commitment():
    """With log-odds linear in a binary proposal, and logit_gradients that do not depend on its draw."""
    logits, logit_gradients, slopes = (
        np.array([0.3, -0.4]),
        np.array([0.5, -1, 2]),
        np.array([[1, -2], [0.5, 0], [0, 3]]),
    )
    leaf = torch.tensor(logits, requires_grad=True)
    sum(leaf.softmax(0)[m] * (logit_gradients * slopes[:, m]).sum() for m in (0, 1)).backward()
    term = gradients.influence_term(cold_scores(logits), COLD, logit_gradients[:, None], slopes[..., None])
    agrees(term.mean(axis=1), leaf.grad.numpy(), within=0.01)


def test_the_incentive_term_is_the_gradient_of_the_shortfalls():
    """With Q linear in a binary proposal. Agent 1 gains by either, and so adds nothing."""
    logits, q_m, q_a = np.array([0.3, -0.4]), np.array([[1, -2], [3, 5], [0, 0.5]]), np.array([[2], [1], [1]])
    leaf, scores = torch.tensor(logits, requires_grad=True), cold_scores(logits)
    (leaf.softmax(0) * torch.tensor(np.minimum(q_m - q_a, 0).sum(axis=0))).sum().backward()
    term = gradients.incentive_term(scores, COLD, q_m[:, scores.argmax(axis=0)] - q_a, q_m[..., None])
    agrees(term.mean(axis=1), leaf.grad.numpy(), within=0.01)


def test_the_entropy_term_is_divided_by_the_number_of_choices(game):
    leaf = torch.tensor(game.logits["pi"], requires_grad=True)
    (torch.distributions.Categorical(logits=leaf).entropy() / 3).backward()
    agrees(gradients.entropy_term(game.logits["pi"]), leaf.grad.numpy())


def test_the_exact_action_term_is_the_gradient_of_the_value_without_deals(game):
    terms = (p * gradients.expectation(game.pi, game.q[0, :, *a[1:]]) for _, a, p, _ in game.pairs())
    agrees(sum(terms), game.gradient("pi", lambda commit, q_m, q_a: q_a[0]))


def test_the_exact_commitment_term_is_the_gradient_of_the_value_if_all_others_commit(game):
    total = np.zeros_like(game.psi)
    for m, _, chance, gain in game.pairs():
        total[:, 0, *m] += chance * gradients.exact_commitment_term(game.psi[:, 0, *m], gain)
    agrees(total, game.gradient("psi", lambda commit, q_m, q_a: value(commit[:1], q_m, q_a)))


def test_the_exact_proposal_term_is_the_gradient_of_the_value(game):
    terms = (
        p
        * gradients.exact_proposal_term(
            game.phi, game.psi[1, :, :, *m[1:]], game.q[0, :, *m[1:]] - game.q[0][a]
        )
        for m, a, p, _ in game.pairs()
    )
    agrees(sum(terms), game.gradient("phi", value))


def test_the_exact_incentive_term_is_the_gradient_of_the_shortfalls(game):
    terms = (
        p * gradients.exact_incentive_term(game.phi, game.q[:, :, *m[1:]] - game.q[:, None, *a])
        for m, a, p, _ in game.pairs()
    )
    agrees(sum(terms), game.gradient("phi", shortfall))
