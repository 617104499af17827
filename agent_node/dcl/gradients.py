"""The terms of DCL's gradients, each for one sample and with respect to a policy's logits.

The names are those of Lemma 5.1: π is the action policy, φ the proposal policy and ψ the
commitment policy, whose choices are to refuse and to commit. Qm is the agent's value of the joint
proposal m, Qa that of the joint fallback a, and the `gain` is Qm − Qa. M is 1 if all commit.

A policy, and anything else with an entry for each choice, has the choice as its first axis.
"""

import numpy as np

from agent_node.learners.softmax import log_softmax, softmax
from quidpro.arrays import Array, Bools, Floats, Ints


def expectation(policy: Floats, values: Floats) -> Floats:
    """∇ Σ policy · values."""
    gradient: Floats = policy * (values - (policy * values).sum(axis=0))
    return gradient


def score(policy: Floats, chosen: Array) -> Floats:
    """∇ log policy(chosen)."""
    gradient: Floats = np.equal.outer(np.arange(len(policy)), chosen) - policy
    return gradient


def straight_through(scores: Floats, temperature: float, slopes: Floats) -> Floats:
    """∇ Σ slopes · x, for the one-hot sample x of `scores`, which are logits plus Gumbel noise."""
    return expectation(softmax(scores / temperature), slopes) / temperature


def entropy_term(logits: Floats) -> Floats:
    """∇ of the entropy, divided by the number of choices."""
    logs = log_softmax(logits)
    return expectation(np.exp(logs), -logs) / len(logits)


# Lemma 5.1. Where it has the value of what was played, Qx, these have Qx − Qa = M · gain.
# Qa depends on neither proposals nor commitments, so it changes no expectation.


def action_term(pi: Floats, action: Ints, agreed: Bools, q_a: Floats) -> Floats:
    """(1 − M) · Qa · ∇log π(a)."""
    return ~agreed * q_a * score(pi, action)


def agreement_term(policy: Floats, chosen: Array, agreed: Bools, gain: Floats) -> Floats:
    """Qx · ∇log ψ(c) for a commitment, and Qx · ∇log φ(m) for a proposal."""
    return agreed * gain * score(policy, chosen)


def pivotal_term(scores: Floats, temperature: float, others_commit: Bools, gain: Floats) -> Floats:
    """(Qm − Qa) · Π_{k≠j} cₖ · ∇cⱼ, where `scores` are those from which j drew its commitment."""
    return straight_through(scores, temperature, np.array([np.zeros_like(gain), others_commit * gain]))


def influence_term(scores: Floats, temperature: float, logit_gradients: Floats, slopes: Floats) -> Floats:
    """Σⱼ [Qx · ∇log ψⱼ + (Qm − Qa) · Π_{k≠j} cₖ · ∇cⱼ], through the proposal drawn from `scores`.

    `logit_gradients`, [agent, ...], is each bracket's gradient with respect to j's log-odds of committing,
    and `slopes`, [agent, proposal, ...], that of those log-odds with respect to the one-hot proposal.
    """
    return straight_through(scores, temperature, (logit_gradients[:, None] * slopes).sum(axis=0))


def incentive_term(scores: Floats, temperature: float, gains: Floats, slopes: Floats) -> Floats:
    """∇ Σⱼ min(0, Qⱼ(m) − Qⱼ(a)), through the proposal drawn from `scores`.

    `gains` is [agent, ...], and `slopes`, [agent, proposal, ...], is ∂Qⱼ(m) by the one-hot proposal.
    """
    return straight_through(scores, temperature, ((gains < 0)[:, None] * slopes).sum(axis=0))


# The same objectives in expectation over the agent's own choice, with the others' as sampled.


def exact_commitment_term(psi: Floats, gain: Floats) -> Floats:
    """∇ ψ(commit) · (Qm − Qa), as if the others were sure to commit."""
    return expectation(psi, np.array([np.zeros_like(gain), gain]))


def exact_proposal_term(phi: Floats, commit_chances: Floats, gain: Floats) -> Floats:
    """∇ Σₘ φ(m) · Πⱼ ψⱼ(commit | m) · (Qm − Qa), for chances [agent, proposal, ...]."""
    return expectation(phi, commit_chances.prod(axis=0) * gain)


def exact_incentive_term(phi: Floats, gains: Floats) -> Floats:
    """∇ Σₘ φ(m) · Σⱼ min(0, Qⱼ(m) − Qⱼ(a)), for gains [agent, proposal, ...]."""
    return expectation(phi, np.minimum(gains, 0).sum(axis=0))
