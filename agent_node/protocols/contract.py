"""Formal contracts, learnt by MOCA (Christoffersen et al. 2023).

Before each episode agent 0 proposes a fine on defecting, which holds if all others accept it. In the
first phase the fine is drawn at random and always accepted, and the agents learn to play under any.
In the second their play is frozen, and they learn what to propose and to accept.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from agent_node.learners.base import Learner
from agent_node.networks.settings import NeuralSettings
from agent_node.one_step import OneStepGame, Payoffs, first_policy
from agent_node.protocols.base import Window
from agent_node.protocols.commitment import CommitmentProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro import settings
from quidpro.arrays import Array, Bools, Figures, Floats, Ints, State, ordered_sum, ratio
from quidpro.errors import BadInput
from quidpro.exchange.inbox import Inbox
from quidpro.plan import Plan

PROPOSER = 0
ACCEPT = 1


class ContractSettings(settings.Settings):
    max_fine: PositiveFloat = Field(3, le=1e6)
    """The largest fine that can be proposed, for one defection."""
    levels: int = Field(11, ge=2, le=1000)
    """How many fines can be proposed, evenly spaced from 0 to `max_fine`."""
    explore_epochs: NonNegativeInt = 2500
    """Epochs of learning to play under random fines, after which the agents learn to bargain."""


class Contract(CommitmentProtocol):
    Settings = ContractSettings
    default_learner = "ppo"
    windowed = True
    needs_everyone = True
    binding_transfers = True

    @classmethod
    def check(cls, settings: ContractSettings, plan: Plan) -> None:
        super().check(settings, plan)
        if plan.game.defections is None or plan.game.local_neighbours:
            raise BadInput(
                "protocol=contract needs a game with a defecting action to fine, in which all agents hear "
                f"each other, such as pd, grid or public-goods; game={plan.run.game.name} is not one"
            )

    @classmethod
    def exact_payoffs(
        cls, agents: Sequence[Self], third_parties: Mapping[str, Any], game: OneStepGame
    ) -> list[Payoffs]:
        """A best response chooses what to propose or to accept, and its action under each fine."""
        shares = np.linspace(0, 1, agents[0].settings.levels)
        # [level, agent, (as trained, best)]. Without a contract, the fine is that of level 0.
        played = np.array([cls._play(agents, game, share) for share in shares])
        proposals, *answers = (agent._bargaining_policy() for agent in agents)
        gains, agreed = played - played[0], np.prod(answers, axis=0)
        payoffs = []
        for agent, (usual, best) in enumerate(gains.transpose(1, 2, 0)):
            if agent == PROPOSER:
                most = (agreed * best).max()
            else:
                most = proposals @ (np.delete(answers, agent - 1, 0).prod(axis=0) * np.maximum(best, 0))
            payoffs.append(Payoffs(*played[0, agent] + (proposals @ (agreed * usual), most)))
        return payoffs

    @functools.cached_property
    def bargainer(self) -> Learner:
        """A second learner like the first. It proposes a fine, or sees the one proposed and answers."""
        seat, levels = self.seat, self.settings.levels
        plan = seat.plan.model_copy(update={"game": seat.plan.game.model_copy(update={"steps": 1})})
        spaces = Spaces(1, levels) if seat.agent == PROPOSER else Spaces(levels, 2)
        own = self.learner.settings
        if isinstance(own, NeuralSettings):
            # A network made for the game's observations may not suit an offer.
            own = own.model_copy(update={"network": "mlp"})
        return type(self.learner)(own, Seat(plan, seat.seeds, seat.role).part("bargain"), spaces)

    def extend(self, spaces: Spaces) -> Spaces:
        return Spaces(spaces.observation_size + 1, spaces.action_count)

    def begin(self, rollout: Rollout) -> None:
        self._exploring = self._explores(rollout.epoch)
        # [seed, episode]: the fine in force, as a share of the largest.
        self._fine_share: Floats = np.zeros(self.seat.batch, np.float32)
        # The same for the fine that a peer may hold to, since it may have heard what this agent missed.
        self._peer_fine_share = np.zeros_like(self._fine_share)

    def observe(self, rollout: Rollout, step: int, observation: Array) -> Array:
        """Adds the fine in force, scaled to between −1 and 1."""
        self._observation = observation
        return np.concatenate([observation, 2 * self._fine_share[..., None] - 1], axis=-1)

    async def act(self, rollout: Rollout, step: int) -> Ints:
        if step == 0:
            level, self._agreed, possible = await self._bargain(rollout)
            self._fine_share[...] = self._agreed * level / (self.settings.levels - 1)
            self._peer_fine_share[...] = possible * level / (self.settings.levels - 1)
            rollout.see(0, self.observe(rollout, 0, self._observation))
        return await super().act(rollout, step)

    async def shape(self, window: Window) -> Floats:
        """r̂ᵢ = rᵢ − tᵢ + Σ tⱼ / (N − 1), where t is the fine of an agent that defected."""
        plan = self.seat.plan
        assert plan.game.defections is not None
        defected = window.rollout.actions[window.steps] == plan.game.defections[self.seat.agent]
        fines = defected * self._fine_share * self.settings.max_fine
        others, paying = np.array(plan.run.agents - 1, np.float32), fines > 0
        if window.neighbours is not None and (first := window.rollout.playing_at(slice(1))) is not None:
            # The contract is between those who were there to accept it.
            parties = window.neighbours & np.delete(first, self.seat.agent, axis=0)
            fines, paying = fines * parties.any(axis=0), paying & parties
            others = np.maximum(parties.sum(axis=0, dtype=np.float32), 1)
        within = range(math.ceil(self.settings.max_fine) + 1)
        transfers = await self.peers.exchange("transfer", fines / others, where=paying, within=within)
        # A peer may be someone else's program, and send any number.
        np.minimum(
            transfers.values, self._peer_fine_share * self.settings.max_fine / others, out=transfers.values
        )
        shaped: Floats = window.rewards - fines + transfers.total()
        return shaped

    def update(self, rollout: Rollout) -> Figures:
        if self._exploring:
            return super().update(rollout)
        self._bargaining.active[0] = rollout.active[0]
        self._bargaining.shaped[0] = ordered_sum(rollout.shaped)
        bargained = self.bargainer.update(self._bargaining)
        played = super().update(rollout) if self.seat.selfish else {}
        return played | {f"bargain_{name}": figure for name, figure in bargained.items()}

    def figures(self, rollout: Rollout) -> Figures:
        agreement = np.full(len(self.seat.seeds), np.nan) if self._exploring else self._agreed.mean(axis=1)
        fine, present = self._fine_share.mean(axis=1) * self.settings.max_fine, rollout.active[0].mean(axis=1)
        return {"fine": ratio(fine, present), "agreement_rate": ratio(agreement, present)}

    def state(self) -> State:
        return self.bargainer.state()

    def restore(self, state: State) -> None:
        self.bargainer.restore(state)

    def _explores(self, epoch: int) -> bool:
        """A selfish agent has no phases: it learns to play and to bargain at once."""
        return not self.seat.selfish and self.seat.stage(epoch) <= self.settings.explore_epochs

    @classmethod
    def _play(cls, agents: Sequence[Self], game: OneStepGame, share: float) -> list[Payoffs]:
        """The payoffs in a game of one step, under a fine of this share of the largest."""
        actions = np.indices(game.rewards.shape[1:])
        defected = np.equal(actions.T, np.array(agents[0].seat.plan.game.defections)).T
        fines = share * agents[0].settings.max_fine * defected
        rewards = game.rewards - fines + (fines.sum(axis=0) - fines) / (len(agents) - 1)
        seen = [np.append(observation, 2 * share - 1) for observation in game.observations]
        policies = [first_policy(agent.learner, own) for agent, own in zip(agents, seen, strict=True)]
        return OneStepGame(seen, rewards).payoffs(policies)

    def _bargaining_policy(self) -> Array:
        """[level]: the chance that this agent proposes each fine, or that it accepts each."""
        levels, proposes = self.settings.levels, self.seat.agent == PROPOSER
        if self._explores(1):
            return np.full(levels, 1 / levels if proposes else 1)
        if proposes:
            return first_policy(self.bargainer, np.ones(1))
        return np.array([first_policy(self.bargainer, offer)[ACCEPT] for offer in np.eye(levels)])

    async def _bargain(self, rollout: Rollout) -> tuple[Ints, Bools, Bools]:
        """As this agent heard: the level of fine proposed, whether all accepted, and whether none refused."""
        epoch = rollout.epoch
        levels, (_, episodes) = self.settings.levels, self.seat.batch
        always = np.ones(self.seat.batch, bool)
        if self.seat.agent == PROPOSER:
            if self._exploring:
                level = self.seat.dice("fine", epoch).integers(levels, episodes)
            else:
                level = self._decide(epoch, always[..., None])
            await self.peers.exchange("proposal", level)
            answers = await self.peers.exchange("acceptance", always, where=~always)
            return level, *self._count_votes(rollout.active[0], answers, slice(None))

        proposals = await self.peers.exchange("proposal", 0, where=~always, within=range(levels))
        level, heard = proposals.values[PROPOSER], proposals.arrived[PROPOSER]
        accepts = heard = heard & rollout.active[0]
        if not self._exploring:
            offer = heard[..., None] & (level[..., None] == np.arange(levels))
            accepts = heard & (self._decide(epoch, offer) == ACCEPT)
        answers = await self.peers.exchange("acceptance", accepts, where=heard)
        return level, *self._count_votes(accepts, answers, slice(PROPOSER + 1, None))

    def _count_votes(self, own: Bools, answers: Inbox, asked: slice) -> tuple[Bools, Bools]:
        accepted, present = answers.values[asked], self.peers.neighbours
        refused = answers.arrived[asked] & ~accepted
        if present is not None:
            accepted, own = accepted | ~present[asked], own & present.any(axis=0)
        return own & accepted.all(axis=0), own & ~refused.any(axis=0)

    def _decide(self, epoch: int, observation: Array) -> Ints:
        bargainer = self.bargainer
        # Its schedules start with the second phase.
        has_phases = self.seat.plan.run.learn and not self.seat.selfish
        own_epoch = epoch - self.settings.explore_epochs if has_phases else epoch
        self._bargaining = rollout = Rollout(bargainer.seat, bargainer.spaces, own_epoch, "uint8")
        rollout.terminated[0] = True
        rollout.see(0, observation)
        bargainer.begin(rollout)
        rollout.actions[0] = choices = bargainer.act(rollout, 0)
        return choices
