"""Three ways to estimate the gradients of an agent's three policies from an epoch's decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent_node.dcl import gradients
from agent_node.dcl.decisions import Decisions
from agent_node.dcl.distinct_inputs import NetworkOutput
from agent_node.dcl.models import AgentModel
from agent_node.learners.softmax import softmax
from quidpro.arrays import Bools, Floats, Ints


@dataclass
class UpdateInputs:
    """What all estimators start from."""

    batch: Decisions
    # Every agent's, in their order.
    models: Sequence[AgentModel]
    action: NetworkOutput
    proposal: NetworkOutput
    # λ, or 0 without incentive compatibility.
    incentive_weight: float
    # [agent, seed, row]: where an agent's gain is known, and so counts for incentive compatibility.
    gain_known: Bools


class PolicyGradients(NamedTuple):
    """Gradients of the logits, [choice, ..., seed, row]."""

    action: Floats
    proposal: Floats
    commitment: Floats
    # The logits that `commitment` is for.
    commitment_outputs: NetworkOutput


class Sample:
    """The epoch's decisions, with every commitment drawn anew from ψ, since a peer's noise is private.

    The first Gumbel noise is that which drew this agent's proposals, [proposal, seed, row].
    The second draws the commitments, [2, agent, seed, row].
    """

    def __init__(
        self, inputs: UpdateInputs, proposal_noise: Floats, commitment_noise: Floats, temperature: float
    ) -> None:
        self.inputs, self.temperature = inputs, temperature
        batch, models, me = inputs.batch, inputs.models, inputs.batch.me
        self.proposal_scores = inputs.proposal.outputs + proposal_noise
        self.commitment_outputs = [
            model.commitment.forward(batch.proposed, batch.views[model.agent]) for model in models
        ]
        logits = np.stack([output.distinct for output in self.commitment_outputs], axis=1)
        self.psi = batch.proposed.expand(softmax(logits))
        self.commitment_scores = batch.proposed.expand(logits) + commitment_noise
        self.commits = (self.commitment_scores[1] > self.commitment_scores[0]) | batch.absent
        self.agreed = self.commits.all(axis=0)

        # Only the incentive term asks what the others gain.
        critics = models if inputs.incentive_weight else [models[me]]
        fallbacks = batch.distinct_inputs(batch.fallback_terms)
        self.q_m = [model.critic.forward(batch.proposed, batch.views[model.agent]) for model in critics]
        q_a = np.array([model.values(fallbacks, batch) for model in critics])
        gains = np.array([output.outputs[0] for output in self.q_m]) - q_a
        self.q_a, self.gain = q_a[critics.index(models[me])], gains[critics.index(models[me])]
        self.known_gains = gains * inputs.gain_known

    def pivotal(self, counted: Bools) -> Floats:
        """(Qm − Qa) · ∇cⱼ where `counted`, by the commitment logits of every agent j."""
        gain = np.broadcast_to(self.gain, self.commits.shape)
        return gradients.pivotal_term(self.commitment_scores, self.temperature, counted, gain)

    def influence(self, logit_gradients: Floats) -> Floats:
        """The gradient of the proposal's logits, given those of every agent's commitment logits."""
        batch = self.inputs.batch
        slopes = _by_proposal(batch, [output.input_gradients((-1, 1)) for output in self.commitment_outputs])
        return gradients.influence_term(
            self.proposal_scores, self.temperature, logit_gradients[1] * ~batch.absent, slopes
        )


def lemma(sample: Sample) -> PolicyGradients:
    """Lemma 5.1, as the poster prints it."""
    inputs, agreed, commits = sample.inputs, sample.agreed, sample.commits
    batch, me = inputs.batch, inputs.batch.me
    others_commit = (~commits).sum(axis=0) == ~commits
    # How this agent would like every agent's commitment logits to move, its own among them.
    logit_gradients = gradients.agreement_term(sample.psi, commits, agreed, sample.gain)
    logit_gradients += sample.pivotal(others_commit)

    proposal = gradients.agreement_term(_policy(inputs.proposal), batch.proposals[me], agreed, sample.gain)
    proposal += sample.influence(logit_gradients)
    if inputs.incentive_weight:
        slopes = _by_proposal(batch, [output.input_gradients((1,)) for output in sample.q_m])
        proposal += inputs.incentive_weight * gradients.incentive_term(
            sample.proposal_scores, sample.temperature, sample.known_gains, slopes
        )

    action = gradients.action_term(
        _policy(inputs.action), batch.fallbacks[me], agreed & batch.heard, sample.q_a
    )
    return PolicyGradients(action, proposal, logit_gradients[:, me], sample.commitment_outputs[me])


def authors(sample: Sample) -> PolicyGradients:
    """The losses of the authors' code. It raises each commitment c to the fourth power, and ∇c⁴ = 4c · ∇c."""
    inputs, agreed, commits = sample.inputs, sample.agreed, sample.commits
    batch, me = inputs.batch, inputs.batch.me
    q_x = sample.q_a + agreed * sample.gain
    scores, pivots = q_x * gradients.score(sample.psi, commits), 4 * sample.pivotal(commits)
    commitment = scores[:, me] + agreed * pivots[:, me]

    penalty = inputs.incentive_weight * np.square(np.minimum(sample.known_gains, 0)).sum(axis=0)
    proposal = (q_x - penalty) * gradients.score(_policy(inputs.proposal), batch.proposals[me])
    proposal += sample.influence(scores + pivots)

    # The fallback learns where there is a deal, and so goes on learning once all agree.
    fallback = gradients.score(_policy(inputs.action), batch.fallbacks[me])
    return PolicyGradients(
        (agreed & batch.heard) * sample.q_a * fallback, proposal, commitment, sample.commitment_outputs[me]
    )


def exact(inputs: UpdateInputs, random_plans: Ints) -> PolicyGradients:
    """The expectation over this agent's own choices.

    The commitment policy also learns from `random_plans`, [agent, seed, row], so that it
    goes on refusing the bad offers that nobody makes any more.
    """
    batch, models, me = inputs.batch, inputs.models, inputs.batch.me
    own, plans, pi, phi = models[me], batch.plans, _policy(inputs.action), _policy(inputs.proposal)

    q_plans = own.values(batch.distinct_inputs(plans.alternatives(batch.fallbacks, me, len(pi))), batch)
    q_a = np.take_along_axis(q_plans, batch.fallbacks[me, None], axis=0)[0]
    action = gradients.expectation(pi, q_plans)

    asked = batch.distinct_inputs(np.stack([batch.proposed_terms, plans.terms(random_plans)], axis=2))
    commitment_outputs = own.commitment.forward(asked, batch.views[me])
    commitment = gradients.exact_commitment_term(_policy(commitment_outputs), own.values(asked, batch) - q_a)

    offers = batch.distinct_inputs(batch.offers)
    logits = [model.commitment.forward(offers, batch.views[model.agent]).distinct for model in models]
    chances = np.maximum(offers.expand(softmax(np.stack(logits, axis=1))[1]), batch.absent[:, None])
    gain = own.values(offers, batch) - q_a
    proposal = gradients.exact_proposal_term(phi, chances, gain)
    if inputs.incentive_weight:
        fallbacks = batch.distinct_inputs(batch.fallback_terms)
        gains = [
            gain if model is own else model.values(offers, batch) - model.values(fallbacks, batch)
            for model in models
        ]
        known_gains = np.array(gains) * inputs.gain_known[:, None]
        proposal += inputs.incentive_weight * gradients.exact_incentive_term(phi, known_gains)
    return PolicyGradients(action, proposal, commitment, commitment_outputs)


def _policy(output: NetworkOutput) -> Floats:
    return output.inputs.expand(softmax(output.distinct))


def _by_proposal(batch: Decisions, slopes: Sequence[Floats]) -> Floats:
    """Each network's slopes by the terms' features, as slopes by this agent's one-hot proposal."""
    by_proposal: Floats = np.einsum("nfsr,psrf->npsr", np.array(slopes), batch.plans.features(batch.offers))
    return by_proposal
