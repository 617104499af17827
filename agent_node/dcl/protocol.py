"""Propose, commit, and tell the server the deal as it was heard."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from agent_node.dcl.action_plans import UNKNOWN, ActionPlans
from agent_node.dcl.checks import check_learners, check_plans
from agent_node.dcl.exact_payoffs import exact_payoffs
from agent_node.dcl.figures import PANELS, policy_figures
from agent_node.dcl.negotiator import DclProtocolSettings, NegotiationBuffer, Negotiator
from agent_node.dcl.scripts import Script
from agent_node.dcl.settings import DclSettings
from agent_node.learners import find_learner_settings
from agent_node.learners.returns import discounted_sums
from agent_node.one_step import OneStepGame, Payoffs
from agent_node.protocols.commitment import CommitmentProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import FLOAT_BYTES, Array, Bools, Figures, Ints
from quidpro.exchange.inbox import Inbox
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan

PROPOSAL, COMMITMENT = "proposal", "commitment"
# What the agents tell each other for the update, at the end of an epoch.
FALLBACK, RETURN, VIEW, WEIGHTS = "fallback", "return", "view", "weights"


class Dcl(CommitmentProtocol):
    Settings = DclProtocolSettings
    default_learner = "dcl"
    needs_everyone = True
    deviants = ("always-defect", "random", "two-faced")
    own_settings = ("incentive_compatible",)
    policy_panels = PANELS
    size_keys = ("game.steps", "history", "learner.hidden")

    def __init__(self, settings: DclProtocolSettings, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        self._plans = ActionPlans(seat.plan.game, settings.plan_steps, settings.conditional)
        self._me, self._others = seat.agent, np.array(peers.names, int)
        self._plan_numbers = range(self._plans.plan_counts.max())
        self._proposal_numbers = range(self._plans.proposal_counts.max())
        # Only the incentive term asks what the others earn.
        members = map(seat.plan.run.member, range(self._plans.agents))
        self._returns_wanted = any(member.protocol.options["incentive_compatible"] for member in members)

    @classmethod
    def check(cls, settings: DclProtocolSettings, plan: Plan) -> None:
        check_plans(settings, plan)
        super().check(settings, plan)
        check_learners(plan)

    @classmethod
    def deal_steps(cls, settings: DclProtocolSettings) -> int:
        return settings.plan_steps

    @classmethod
    def round_bytes(cls, settings: DclProtocolSettings, plan: Plan, spaces: Spaces) -> int:
        """One round reports a whole epoch. Centralized agents also send their observations and weights."""
        game, run = plan.game, plan.run
        message, weights = FLOAT_BYTES, 0
        if run.learn and not settings.decentralized:
            if _private_observations(plan):
                message = max(message, spaces.observation_size * np.dtype(game.observation_type).itemsize)
            learner = find_learner_settings(run.learner.name)(**run.learner.options)
            weights = learner.model_bytes(plan, spaces) if isinstance(learner, DclSettings) else 0
        return max(weights, game.steps * run.episodes * message)

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        return exact_payoffs([agent.learner for agent in agents], agents[0]._plans, game)

    def extend(self, spaces: Spaces) -> Spaces:
        # Every agent gets the largest spaces, so that anyone's weights fit anyone's networks.
        game = self.seat.plan.game
        return Spaces(max(game.observation_sizes), max(game.action_counts))

    def begin(self, rollout: Rollout) -> None:
        self._negotiator: Negotiator | Script
        if isinstance(self.learner, Negotiator) and self.seat.deviant not in ("always-defect", "random"):
            self._negotiator = self.learner
        else:
            self._negotiator = Script(self.seat, self._plans, rollout.epoch)
        shape = (self._plans.agents, *rollout.active[:: self._plans.steps].shape)
        proposals, commitments, fallbacks = np.full((3, *shape), UNKNOWN, np.int32)
        self._buffer = NegotiationBuffer(
            proposals, commitments, fallbacks, np.full(shape, np.nan, np.float32)
        )

    def observe(self, rollout: Rollout, step: int, observation: Array) -> Array:
        if step:
            agreed = self._deal[self._me, (step - 1) % self._plans.steps]
            np.copyto(rollout.actions[step - 1], agreed, where=rollout.enforced[step - 1])
        missing = max(self.seat.plan.game.observation_sizes) - observation.shape[-1]
        return np.pad(observation, [(0, 0), (0, 0), (0, missing)]) if missing else observation

    async def act(self, rollout: Rollout, step: int) -> Ints:
        decision, offset = divmod(step, self._plans.steps)
        if not offset:
            self._deal = await self._negotiate(rollout, step, decision)
            # Always sent, since only the server knows whether everyone heard the same deal.
            fallback = self._buffer.fallbacks[self._me, decision] = self._negotiator.act(rollout, step)
            self._fallback = self._plans.actions(self._me, fallback)
        actions: Ints = self._fallback[offset]
        if offset and rollout.allowed is not None:
            # A plan cannot foresee a later mask. Where that forbids its action, the agent chooses again.
            legal = np.take_along_axis(rollout.allowed[step], actions[..., None], axis=-1)[..., 0]
            again = self._plans.actions(self._me, self._negotiator.act(rollout, step))[0]
            actions = np.where(legal, actions, again)
        rollout.actions[step] = actions
        return actions

    def deal(self, step: int) -> Ints:
        return self._deal

    async def finish(self, rollout: Rollout) -> None:
        plan, buffer, learner = self.seat.plan, self._buffer, self.learner
        if not plan.run.learn or not isinstance(learner, Negotiator):
            return
        every = slice(None, None, self._plans.steps)
        buffer.returns[self._me] = discounted_sums(rollout.shaped, plan.game.gamma)[every]
        fallbacks = await self._report(FALLBACK, buffer.fallbacks[self._me], rollout, self._plan_numbers)
        buffer.fallbacks[self._others] = _or_unknown(fallbacks)
        if self.settings.decentralized and self._returns_wanted:
            returns = await self._report(RETURN, buffer.returns[self._me], rollout)
            buffer.returns[self._others] = np.where(returns.arrived, returns.values, np.nan)
        if not self.settings.decentralized:
            if _private_observations(plan):
                views = rollout.observations[:-1][every].astype(plan.game.observation_type)
                buffer.views = await self._report(VIEW, views, rollout)
            self.peers.set_epoch_slots(rollout.playing)
            honest = np.full(len(self.seat.seeds), self.seat.deviant is None)
            buffer.weights = await self.peers.exchange(WEIGHTS, learner.weights(), honest)
        if self._negotiator is learner:
            learner.buffer = buffer

    def figures(self, rollout: Rollout) -> Figures:
        return policy_figures(self._negotiator, rollout) if isinstance(self._negotiator, Negotiator) else {}

    async def _negotiate(self, rollout: Rollout, step: int, decision: int) -> Ints:
        """One decision. Returns the terms that this agent heard everyone commit to, or `UNKNOWN`."""
        proposals, commitments = self._buffer.proposals[:, decision], self._buffer.commitments[:, decision]
        # A deal takes everyone, so these messages ignore a game's own neighbourhoods.
        self.peers.set_slots(step, rollout.active[step], playing=(playing := rollout.playing_at(step)))
        absent = False if playing is None else ~playing

        proposals[self._me] = self._negotiator.propose(rollout, step)
        proposals[self._others] = _or_unknown(await self._propose(proposals[self._me]))
        heard = ((proposals != UNKNOWN) | absent).all(axis=0)
        terms = self._plans.terms(proposals)

        commits = self._negotiator.commit(rollout, step, terms)
        answers = await self.peers.exchange(COMMITMENT, commits, where=heard)
        commitments[self._me] = np.where(heard, commits, UNKNOWN)
        commitments[self._others] = _or_unknown(answers)
        return np.where(((commitments == 1) | absent).all(axis=0), terms, UNKNOWN)

    async def _propose(self, proposal: Ints) -> Inbox:
        if self.seat.deviant != "two-faced":
            return await self.peers.exchange(PROPOSAL, proposal, within=self._proposal_numbers)
        # Every second peer, from the first, hears another proposal than the one that the agent holds to.
        lie = (proposal + 1) % self._plans.proposal_counts[self._me]
        told = [proposal if index % 2 else lie for index in range(len(self._others))]
        return await self.peers.exchange(PROPOSAL, told, each=True, within=self._proposal_numbers)

    async def _report(self, kind: str, values: Array, rollout: Rollout, within: range | None = None) -> Inbox:
        """Exchanges a message for each of the epoch's decisions, all in one round."""
        steps = self._plans.steps
        decided: Bools = np.zeros_like(rollout.active)
        decided[::steps] = rollout.active[::steps]
        self.peers.set_slots(0, decided, playing=rollout.playing)
        inbox = await self.peers.exchange(kind, values.repeat(steps, axis=0)[: len(decided)], within=within)
        return Inbox(inbox.values[:, ::steps], inbox.arrived[:, ::steps])


def _private_observations(plan: Plan) -> bool:
    # A history holds an agent's own actions, so it is private in any game.
    return not plan.game.public or plan.run.history > 1


def _or_unknown(inbox: Inbox) -> Ints:
    return np.where(inbox.arrived, inbox.values, UNKNOWN)
