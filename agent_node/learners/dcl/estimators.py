"""Three ways to estimate the gradients of an agent's three policies from an epoch's decisions."""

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
    """What all estimators start from."""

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


class Sample:
    """The epoch's decisions, with every commitment drawn anew from ψ, since a peer's noise is private.

    The first Gumbel noise is that which drew this agent's proposals, [proposal, seed, row].
    The second draws the commitments, [2, agent, seed, row].
    """

    def __init__(
        self, evidence: Evidence, proposal_noise: Floats, commitment_noise: Floats, temperature: float
    ) -> None:
        self.evidence, self.temperature = evidence, temperature
        batch, parties, me = evidence.batch, evidence.parties, evidence.batch.me
        self.proposal_scores = evidence.proposal.outputs + proposal_noise
        self.answers = [party.commitment.read(batch.proposed, batch.views[party.agent]) for party in parties]
        logits = np.stack([answer.distinct for answer in self.answers], axis=1)
        self.psi = batch.proposed.spread(softmax(logits))
        self.commitment_scores = batch.proposed.spread(logits) + commitment_noise
        self.commits = (self.commitment_scores[1] > self.commitment_scores[0]) | batch.absent
        self.agreed = self.commits.all(axis=0)

        # Only the incentive term asks what the others gain.
        judges = parties if evidence.incentive_weight else [parties[me]]
        fallen_back = batch.situations(batch.fallback_terms)
        self.q_m = [party.critic.read(batch.proposed, batch.views[party.agent]) for party in judges]
        q_a = np.array([party.values(fallen_back, batch) for party in judges])
        gains = np.array([reading.outputs[0] for reading in self.q_m]) - q_a
        self.q_a, self.gain = q_a[judges.index(parties[me])], gains[judges.index(parties[me])]
        self.known_gains = gains * evidence.judged

    def pivotal(self, counted: Bools) -> Floats:
        """(Qm − Qa) · ∇cⱼ where `counted`, by the commitment logits of every agent j."""
        gain = np.broadcast_to(self.gain, self.commits.shape)
        return gradients.pivotal_term(self.commitment_scores, self.temperature, counted, gain)

    def influence(self, pulls: Floats) -> Floats:
        """The gradient of the proposal's logits that moves every agent's commitment logits along `pulls`."""
        batch = self.evidence.batch
        slopes = _by_proposal(batch, [answer.slopes((-1, 1)) for answer in self.answers])
        return gradients.influence_term(
            self.proposal_scores, self.temperature, pulls[1] * ~batch.absent, slopes
        )


def lemma(sample: Sample) -> Estimate:
    """Lemma 5.1, as the poster prints it."""
    evidence, agreed, commits = sample.evidence, sample.agreed, sample.commits
    batch, me = evidence.batch, evidence.batch.me
    others_commit = (~commits).sum(axis=0) == ~commits
    # How this agent would like every agent's commitment logits to move, its own among them.
    pulls = gradients.commitment_term(sample.psi, commits, agreed, sample.gain)
    pulls += sample.pivotal(others_commit)

    proposal = gradients.proposal_term(_policy(evidence.proposal), batch.proposals[me], agreed, sample.gain)
    proposal += sample.influence(pulls)
    if evidence.incentive_weight:
        slopes = _by_proposal(batch, [reading.slopes((1,)) for reading in sample.q_m])
        proposal += evidence.incentive_weight * gradients.incentive_term(
            sample.proposal_scores, sample.temperature, sample.known_gains, slopes
        )

    action = gradients.action_term(
        _policy(evidence.action), batch.fallbacks[me], agreed & batch.heard, sample.q_a
    )
    return Estimate(action, proposal, pulls[:, me], sample.answers[me])


def authors(sample: Sample) -> Estimate:
    """The losses of the authors' code. It raises each commitment c to the fourth power, and ∇c⁴ = 4c · ∇c."""
    evidence, agreed, commits = sample.evidence, sample.agreed, sample.commits
    batch, me = evidence.batch, evidence.batch.me
    q_x = sample.q_a + agreed * sample.gain
    scores, pivots = q_x * gradients.score(sample.psi, commits), 4 * sample.pivotal(commits)
    commitment = scores[:, me] + agreed * pivots[:, me]

    penalty = evidence.incentive_weight * np.square(np.minimum(sample.known_gains, 0)).sum(axis=0)
    proposal = (q_x - penalty) * gradients.score(_policy(evidence.proposal), batch.proposals[me])
    proposal += sample.influence(scores + pivots)

    # The fallback learns where there is a deal, and so goes on learning once all agree.
    fallback = gradients.score(_policy(evidence.action), batch.fallbacks[me])
    return Estimate((agreed & batch.heard) * sample.q_a * fallback, proposal, commitment, sample.answers[me])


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
    chances = np.maximum(offers.spread(softmax(np.stack(logits, axis=1))[1]), batch.absent[:, None])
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
