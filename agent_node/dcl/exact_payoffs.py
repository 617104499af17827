"""Exact payoffs and best responses in a commitment game of one step."""

import math
from collections.abc import Sequence

import numpy as np

from agent_node.dcl.action_plans import ActionPlans
from agent_node.dcl.negotiator import Negotiator
from agent_node.learners.base import Learner
from agent_node.one_step import MAX_JOINT_CHOICES, OneStepGame, Payoffs, given_own_choice, normalised
from quidpro.arrays import Array, Ints


def exact_payoffs(learners: Sequence[Learner], plans: ActionPlans, game: OneStepGame) -> list[Payoffs]:
    """A best response chooses its proposal, the terms that it commits to, and its action without a deal."""
    if math.prod(plans.proposal_counts.tolist()) > MAX_JOINT_CHOICES:
        raise NotImplementedError("there are too many joint proposals to list")
    shape = game.rewards.shape[1:]
    every_terms = np.indices(shape).reshape(plans.agents, 1, -1)
    actions, proposals, commitments = zip(
        *(_policies(one, plans, game.observations[one.seat.agent], every_terms) for one in learners),
        strict=True,
    )
    # With an axis for each agent's proposal: the number of the terms that they resolve to.
    joint = np.indices([len(own) for own in proposals])
    terms = np.ravel_multi_index(tuple(plans.terms(joint)[:, 0]), shape)

    payoffs = []
    for agent, (usual, best) in enumerate(game.payoffs(actions)):
        rewards, others_commit = game.rewards[agent].ravel(), np.delete(commitments, agent, 0).prod(axis=0)
        from_deals = others_commit * commitments[agent] * (rewards - usual)
        from_good_deals = others_commit * np.maximum(rewards - best, 0)
        payoffs.append(
            Payoffs(
                usual + proposals[agent] @ given_own_choice(from_deals[terms], proposals, agent),
                best + given_own_choice(from_good_deals[terms], proposals, agent).max(),
            )
        )
    return payoffs


def _policies(learner: Learner, plans: ActionPlans, seen: Array, terms: Ints) -> tuple[Array, Array, Array]:
    """The chance of each action without a deal, of each proposal, and of committing to each of the terms."""
    agent, deviant = learner.seat.agent, learner.seat.deviant
    actions, proposals = np.ones(plans.plan_counts[agent]), np.ones(plans.proposal_counts[agent])
    commitments = np.full(terms.shape[-1], 0.5)
    if deviant == "two-faced":
        raise NotImplementedError("a two-faced agent's peers hear different proposals")
    if deviant == "always-defect":
        actions, proposals = (np.eye(len(one))[plans.defection(agent)] for one in (actions, proposals))
        commitments[:] = 1
    elif deviant is None and isinstance(learner, Negotiator):
        padded = np.pad(seen, (0, learner.spaces.observation_size - len(seen)))
        actions, proposals, commitments = (one[:, 0] for one in learner.policies(padded[None], terms))
    return normalised(actions), normalised(proposals), commitments.astype(float)
