"""DCL's round of proposals and commitments, held once an episode, over rules of transfer."""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from agent_node.one_step import MAX_JOINT_CHOICES, OneStepGame, Payoffs, first_policy, given_own_choice
from agent_node.pact.bargainer import Bargainer
from agent_node.pact.policies import Policies
from agent_node.protocols.transfers import TransferProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro import settings
from quidpro.arrays import Array, Figures, Ints, State, nest, ordered_sum, ratio, unnest
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan
from quidpro.settings.base import ForUpdate
from quidpro.transfer_rules import NO_RULE, find_rule

TWO_FACED = "two-faced"
# While it learns, a selfish agent commits at most this often, to find its best reply to the threat.
SELFISH_COMMITMENT = 0.6


def _as_words(given: object) -> object:
    return " ".join(map(str, given)) if isinstance(given, list | tuple) else given


class PactSettings(settings.Settings):
    rules: Annotated[str, BeforeValidator(_as_words)] = "compensation pool"
    """The rules of transfer that can be proposed: compensation, pool, pool-0.5 and so on, or module:name."""
    practice: ForUpdate[float] = Field(0.3, ge=0, lt=1)
    """The share of a training epoch's episodes that are played for practice, without bargaining."""
    lr: ForUpdate[PositiveFloat] = 0.1
    """The most that the logit of a proposal or of a commitment moves in an epoch."""


class Pact(TransferProtocol):
    Settings = PactSettings
    needs_everyone = True
    deviants = (TWO_FACED,)
    headlines = ("agreement_rate",)
    own_settings = ("lr",)
    size_keys = ()

    def __init__(self, settings: PactSettings, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        self.bargainer = Bargainer(seat, self.rules(settings), settings.lr)

    @classmethod
    def rules(cls, settings: PactSettings) -> Sequence[str]:
        return settings.rules.replace(",", " ").split()

    @classmethod
    def practice_share(cls, settings: PactSettings) -> float:
        return settings.practice

    @classmethod
    def learner_count(cls, settings: PactSettings) -> int:
        return 1 + len(cls.rules(settings))

    @classmethod
    def round_bytes(cls, settings: PactSettings, plan: Plan, spaces: Spaces) -> int:
        return plan.run.episodes

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        """A best response chooses a proposal, an answer to each rule, and its action under each or none."""
        names = cls.rules(agents[0].settings)
        if agents[0].seat.plan.run.deviants:
            raise NotImplementedError(f"an agent is {TWO_FACED}")
        if len(names) ** len(agents) > MAX_JOINT_CHOICES:
            raise NotImplementedError("there are too many joint proposals to list")
        games = [game, *(game.with_transfers(find_rule(name)) for name in names)]
        learners = zip(*(agent.policies.learners for agent in agents), strict=True)
        # [rule, agent, (as trained, best)]
        played = np.array(
            [
                one.payoffs(list(map(first_policy, own, game.observations, strict=True)))
                for one, own in zip(games, learners, strict=True)
            ]
        )
        proposals = [agent.bargainer.proposal_chances()[0, 1:] for agent in agents]
        commitments = np.array([agent.bargainer.commitment_chances()[0] for agent in agents])
        offers, payoffs = on_offer(1 + np.indices([len(names)] * len(agents)), len(names)), []
        for agent, (usual, best) in enumerate((played - played[NO_RULE]).transpose(1, 2, 0)):
            others = np.delete(commitments, agent, axis=0).prod(axis=0)
            trained = given_own_choice((others * commitments[agent] * usual)[offers], proposals, agent)
            most = given_own_choice((others * best.clip(min=0))[offers], proposals, agent).max()
            payoffs.append(Payoffs(*played[NO_RULE, agent] + (proposals[agent] @ trained, most)))
        return payoffs

    @functools.cached_property
    def policies(self) -> Policies:
        return Policies(self.learner, self.rules(self.settings))

    async def bargain(self, rollout: Rollout) -> tuple[Ints, Ints]:
        seat, count = self.seat, len(self.rules(self.settings))
        own = self.bargainer.propose(rollout.epoch).astype(np.uint8)
        said = own
        if two_faced := seat.deviant == TWO_FACED:
            said = np.array([own - (peer % 2 == 0) for peer in range(len(self.peers.names))])
        heard = await self.peers.exchange("proposal", said, each=two_faced, within=range(count + 1))
        proposals = np.insert(heard.values, seat.agent, own, axis=0)
        self._offers = offers = np.where(heard.arrived.all(axis=0), on_offer(proposals, count), NO_RULE)

        at_most = SELFISH_COMMITMENT if seat.selfish and seat.learns else 1
        commits = self.bargainer.commit(rollout.epoch, offers, at_most)
        answers = await self.peers.exchange("commitment", commits)
        self._refused = ~commits | (answers.arrived & ~answers.values).any(axis=0)
        return np.where(commits & answers.values.all(axis=0), offers, NO_RULE), proposals

    async def act(self, rollout: Rollout, step: int) -> Array:
        if step == 0:
            self.policies.begin(rollout)
        return self.policies.act(rollout, step)

    def update(self, rollout: Rollout) -> Figures:
        payoffs = ordered_sum(rollout.shaped.astype(float))
        self.bargainer.update(rollout.rule, payoffs, self._offers, self._refused)
        return self.policies.update()

    def figures(self, rollout: Rollout) -> Figures:
        counted = np.s_[:, : self.seat.plan.counted_episodes]
        chances = np.take_along_axis(self.bargainer.commitment_chances(), self._offers[counted], axis=1)
        offered = (self._offers[counted] != NO_RULE).sum(axis=1)
        return {f"commitment_{self.seat.role}": ratio(chances.sum(axis=1), offered)}

    def state(self) -> State:
        return nest(policies=self.policies.state(), bargainer=self.bargainer.state())

    def restore(self, state: State) -> None:
        self.policies.restore(unnest(state, "policies"))
        self.bargainer.restore(unnest(state, "bargainer"))


def on_offer(proposals: Ints, count: int) -> Ints:
    """[agent, ...] -> [...]: the one of `count` rules that most agents propose, and in a tie the earlier."""
    votes = np.array([(proposals == rule).sum(axis=0) for rule in range(1, count + 1)])
    offers: Ints = 1 + votes.argmax(axis=0)
    return offers
