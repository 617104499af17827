"""Two ways to estimate the gradients of an agent's three policies from an epoch's decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent_node.learners.dcl import gradients
from agent_node.learners.dcl.decisions import Decisions
from agent_node.learners.dcl.models import Party
from agent_node.learners.dcl.situations import Reading
from agent_node.learners.softmax import softmax
from quidpro.arrays import Bools, Floats, Ints


@dataclass
class Evidence:
    """What both estimators start from."""

    batch: Decisions
    # Every agent's, in their order.
    parties: Sequence[Party]
    action: Reading
    proposal: Reading
    # λ, or 0 without incentive compatibility.
    incentive_weight: float
    # [agent, seed, row]: where an agent's gain is known, and so counts for incentive compatibility.
    judged: Bools


class Estimate(NamedTuple):
    """Gradients of the logits, [choice, ..., seed, row]."""

    action: Floats
    proposal: Floats
    commitment: Floats
    # The logits that `commitment` is for.
    answers: Reading


def lemma(
    evidence: Evidence, proposal_noise: Floats, commitment_noise: Floats, temperature: float
) -> Estimate:
    """Lemma 5.1. The first Gumbel noise is that which drew this agent's proposals, [proposal, seed, row].

    Nobody knows the noise behind another's commitment, so all commitments are drawn anew from ψ,
    with the second: [2, agent, seed, row].
    """
    batch, parties, me = evidence.batch, evidence.parties, evidence.batch.me
    answers = [party.commitment.read(batch.proposed, batch.views[party.agent]) for party in parties]
    logits = np.stack([answer.distinct for answer in answers], axis=1)
    psi, scores = batch.proposed.spread(softmax(logits)), batch.proposed.spread(logits) + commitment_noise
    commits = scores[1] > scores[0]
    refusals = (~commits).sum(axis=0)
    agreed, others_commit = refusals == 0, refusals == ~commits

    judges = parties if evidence.incentive_weight else [parties[me]]
    fallen_back = batch.situations(batch.fallback_terms)
    q_m = {party.agent: party.critic.read(batch.proposed, batch.views[party.agent]) for party in judges}
    q_a = {party.agent: party.values(fallen_back, batch) for party in judges}
    gains = {agent: q_m[agent].outputs[0] - q_a[agent] for agent in q_m}
    gain = np.broadcast_to(gains[me], commits.shape)

    # How this agent would like every agent's commitment logits to move, its own among them.
    pulls = gradients.commitment_term(psi, commits, agreed, gain)
    pulls += gradients.pivotal_term(scores, temperature, others_commit, gain)

    drawn = evidence.proposal.outputs + proposal_noise
    proposal = gradients.proposal_term(_policy(evidence.proposal), batch.proposals[me], agreed, gains[me])
    slopes = _by_proposal(batch, [answer.slopes((-1, 1)) for answer in answers])
    proposal += gradients.influence_term(drawn, temperature, pulls[1], slopes)
    if evidence.incentive_weight:
        slopes = _by_proposal(batch, [reading.slopes((1,)) for reading in q_m.values()])
        known_gains = np.array([*gains.values()]) * evidence.judged
        proposal += evidence.incentive_weight * gradients.incentive_term(
            drawn, temperature, known_gains, slopes
        )

    action = gradients.action_term(
        _policy(evidence.action), batch.fallbacks[me], agreed & batch.heard, q_a[me]
    )
    return Estimate(action, proposal, pulls[:, me], answers[me])


def exact(evidence: Evidence, imagined: Ints) -> Estimate:
    """The expectation over this agent's own choices.

    The commitment policy also learns from `imagined` joint plans, [agent, seed, row], so that it
    goes on refusing the bad offers that nobody makes any more.
    """
    batch, parties, me = evidence.batch, evidence.parties, evidence.batch.me
    own, plans, pi, phi = parties[me], batch.plans, _policy(evidence.action), _policy(evidence.proposal)

    q_plans = own.values(batch.situations(plans.alternatives(batch.fallbacks, me, len(pi))), batch)
    q_a = np.take_along_axis(q_plans, batch.fallbacks[me, None], axis=0)[0]
    action = gradients.exact_action_term(pi, q_plans)

    asked = batch.situations(np.stack([batch.proposed_terms, plans.terms(imagined)], axis=2))
    answers = own.commitment.read(asked, batch.views[me])
    commitment = gradients.exact_commitment_term(_policy(answers), own.values(asked, batch) - q_a)

    offers = batch.situations(batch.offers)
    logits = [party.commitment.read(offers, batch.views[party.agent]).distinct for party in parties]
    chances = offers.spread(softmax(np.stack(logits, axis=1))[1])
    gain = own.values(offers, batch) - q_a
    proposal = gradients.exact_proposal_term(phi, chances, gain)
    if evidence.incentive_weight:
        fallen_back = batch.situations(batch.fallback_terms)
        gains = [
            gain if party is own else party.values(offers, batch) - party.values(fallen_back, batch)
            for party in parties
        ]
        known_gains = np.array(gains) * evidence.judged[:, None]
        proposal += evidence.incentive_weight * gradients.exact_incentive_term(phi, known_gains)
    return Estimate(action, proposal, commitment, answers)


def _policy(reading: Reading) -> Floats:
    return reading.situations.spread(softmax(reading.distinct))


def _by_proposal(batch: Decisions, slopes: Sequence[Floats]) -> Floats:
    """Each network's slopes by the terms' features, as slopes by this agent's one-hot proposal."""
    by_proposal: Floats = np.einsum("nfsr,psrf->npsr", np.array(slopes), batch.plans.features(batch.offers))
    return by_proposal
