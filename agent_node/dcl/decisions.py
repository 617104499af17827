"""An epoch's negotiations, laid out for the update."""

from functools import cached_property

import numpy as np

from agent_node.dcl.action_plans import UNKNOWN, ActionPlans
from agent_node.dcl.distinct_inputs import DistinctInputs, hash_keys
from agent_node.dcl.negotiator import NegotiationBuffer
from agent_node.rollout import Rollout
from quidpro.arrays import Array, Bools, Floats, Ints


class Decisions:
    """Arrays are [agent, seed, row] or [seed, row], with a row for each decision of each episode."""

    def __init__(
        self, rollout: Rollout, buffer: NegotiationBuffer, plans: ActionPlans, me: int, centre_returns: bool
    ) -> None:
        self.plans, self.me = plans, me
        every = slice(None, None, plans.steps)
        self.active, self._enforced = as_rows(rollout.active[every]), as_rows(rollout.enforced[every])
        self.proposals, self.fallbacks = as_rows(buffer.proposals), as_rows(buffer.fallbacks)
        self.commitments = as_rows(buffer.commitments)
        returns = np.where(rollout.active[every], buffer.returns, np.nan)
        self.returns = as_rows(_centred(returns) if centre_returns else returns)
        # An agent that is out of the game proposes nothing, and a deal does without it.
        self.absent: Bools = np.zeros(self.proposals.shape, bool)
        if rollout.playing is not None:
            self.absent = as_rows(~rollout.playing[:, every])
        # The decisions at which everyone's proposal was heard.
        self.heard: Bools = self.active & ((self.proposals != UNKNOWN) | self.absent).all(axis=0)
        # [seed, row, proposal], if the game has masks.
        self.allowed = (
            None if rollout.allowed is None else plans.allowed(me, _view_rows(rollout.allowed[every]))
        )

        # What each agent's networks see. A stand-in makes do with this agent's own observation.
        own = _view_rows(rollout.observations[:-1][every])
        self.views, self.seen = [own] * plans.agents, np.ones(self.proposals.shape, bool)
        if buffer.views is None:
            digits = np.ascontiguousarray(own).view(np.uint8)
            if self.allowed is not None:
                digits = np.concatenate([digits, self.allowed], axis=-1)
            self._state_keys = hash_keys(digits.transpose(2, 0, 1))
        else:
            self.views = [_view_rows(view) for view in buffer.views.values]
            self.views.insert(me, own)
            self.seen[np.arange(plans.agents) != me] = as_rows(buffer.views.arrived)
            self.seen |= self.absent
            self._state_keys = np.broadcast_to(np.arange(own.shape[1]), own.shape[:2])

    def distinct_inputs(self, terms: Ints | None = None) -> DistinctInputs:
        return DistinctInputs(self._state_keys, self.plans, terms)

    @cached_property
    def proposed_terms(self) -> Ints:
        return self.plans.terms(self.proposals)

    @cached_property
    def fallback_terms(self) -> Ints:
        """A plan that was not heard stays unknown, and a critic learns the mean over it."""
        return self.plans.terms(self.fallbacks)

    @cached_property
    def proposed(self) -> DistinctInputs:
        return self.distinct_inputs(self.proposed_terms)

    @cached_property
    def played(self) -> DistinctInputs:
        return self.distinct_inputs(np.where(self._enforced, self.proposed_terms, self.fallback_terms))

    @cached_property
    def offers(self) -> Ints:
        """[agent, step, proposal, seed, row]: the terms under each proposal that this agent could make."""
        return self.plans.alternatives(self.proposals, self.me, self.plans.proposal_counts[self.me])


def as_rows(array: Array) -> Array:
    """[..., decision, seed, episode] as [..., seed, row]."""
    return array.swapaxes(-3, -2).reshape(*array.shape[:-3], array.shape[-2], -1)


def _view_rows(views: Array) -> Array:
    return views.swapaxes(0, 1).reshape(views.shape[1], -1, views.shape[-1])


def _centred(returns: Floats) -> Floats:
    """Less their mean over the episodes. A lone return stays, or there would be nothing to learn."""
    known = ~np.isnan(returns)
    counts = known.sum(axis=-1, keepdims=True, dtype=np.float32)
    means = np.where(known, returns, 0).sum(axis=-1, keepdims=True) / np.maximum(counts, 1)
    centred: Floats = returns - means * (counts > 1)
    return centred
