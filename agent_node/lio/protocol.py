"""LIO's rounds. Policies learn from incentives in an odd epoch, and the next shows what that was worth."""

import functools
from typing import TYPE_CHECKING, cast

import numpy as np

from agent_node.learners.settings import ActorCriticSettings
from agent_node.lio.checks import check_game, check_members
from agent_node.lio.settings import LioSettings
from agent_node.lio.trajectories import trajectory_of
from agent_node.protocols.base import Protocol, Window
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from quidpro.arrays import (
    FLOAT_BYTES,
    Array,
    Figures,
    Floats,
    State,
    nest,
    ordered_sum,
    ratio,
    total_per_seed,
    unnest,
)
from quidpro.exchange.inbox import Inbox
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan

if TYPE_CHECKING:
    from agent_node.learners.actor_critic import ActorCritic
    from agent_node.lio.giver import Giver

MOVE, INCENTIVE, WEIGHTS, TRAJECTORIES = "move", "incentive", "weights", "trajectories"
UNHEARD = -1


class Lio(Protocol):
    Settings = LioSettings
    windowed = discrete_only = True
    curves = ("mean_incentive",)
    background_kinds = (MOVE, INCENTIVE)
    size_keys = ("game.steps", "history", "learner.hidden")

    def __init__(self, settings: LioSettings, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        # What an odd epoch leaves for the next.
        self._pending: State = {}
        self._heard: Inbox | None = None

    @classmethod
    def check(cls, settings: LioSettings, plan: Plan) -> None:
        check_game(plan)
        check_members(plan)

    @classmethod
    def round_bytes(cls, settings: LioSettings, plan: Plan, spaces: Spaces) -> int:
        incentives = FLOAT_BYTES * plan.window * plan.run.episodes
        if not plan.run.learn:
            return incentives
        features, actions = spaces.observation_size, spaces.action_count
        row = (features + actions) * np.dtype(plan.game.observation_type).itemsize
        actor = ActorCriticSettings(**plan.run.member(0).learner.options).weight_bytes(features, actions)
        return max(incentives, 3 * actor, 2 * plan.game.steps * plan.run.episodes * row)

    def begin(self, rollout: Rollout) -> None:
        shape = (len(self.peers.names), *rollout.active.shape)
        self._moves, self._given = np.full(shape, UNHEARD, np.int32), np.zeros(rollout.active.shape)

    async def shape(self, window: Window) -> Floats:
        rollout, steps = window.rollout, window.steps
        actions = range(self.learner.spaces.action_count)
        heard = await self.peers.exchange(MOVE, rollout.actions[steps], within=actions)
        self._moves[:, steps] = moves = np.where(heard.arrived & window.active, heard.values, UNHEARD)
        given = self.giver.incentives(rollout.observations[steps], moves) * (moves != UNHEARD)
        self._given[steps] = ordered_sum(given)
        got = await self.peers.exchange(INCENTIVE, given, where=moves != UNHEARD, each=True)
        # A peer may be someone else's program, and send any number.
        np.minimum(np.maximum(got.values, 0), self.settings.max_incentive, out=got.values)
        shaped: Floats = window.rewards + got.total()
        return shaped

    async def finish(self, rollout: Rollout) -> None:
        if self.seat.plan.run.learn and not _is_odd(rollout):
            second = trajectory_of(rollout, self.learner.spaces.action_count)
            first = self._pending["trajectory"] if self.seat.learns else second
            heard = await self._report(TRAJECTORIES, first, second)
            self._heard = heard if self.seat.learns else None

    def update(self, rollout: Rollout) -> Figures:
        if _is_odd(rollout):
            self._before = self._actor_critic.actor.array.copy()
            return super().update(rollout)
        self._learn_incentives(rollout)
        return {} if self.settings.alternate else super().update(rollout)

    async def after_update(self, rollout: Rollout) -> None:
        if not (self.seat.plan.run.learn and _is_odd(rollout)):
            return
        learner = self._actor_critic
        after = learner.actor.array
        before = self._before if self.seat.learns else after
        updates = await self._report(WEIGHTS, before, after, learner.actor_adam.step_sizes())
        if self.seat.learns:
            self._pending = {
                "trajectory": trajectory_of(rollout, learner.spaces.action_count),
                "moves": self._moves.transpose(2, 0, 1, 3),
                "updates": updates.values.swapaxes(0, 1),
                "arrived": updates.arrived.T,
            }

    def figures(self, rollout: Rollout) -> Figures:
        count = total_per_seed((self._moves != UNHEARD).sum(axis=0))
        return {"mean_incentive": ratio(total_per_seed(self._given), count)}

    def state(self) -> State:
        return nest(incentives=self.giver.adam.state(), pending=self._pending)

    def restore(self, state: State) -> None:
        self.giver.adam.restore(unnest(state, "incentives"))
        self._pending = unnest(state, "pending")

    @functools.cached_property
    def giver(self) -> Giver:
        # Settings are checked without torch.
        from agent_node.lio.giver import Giver

        return Giver(self.settings, self._actor_critic)

    @property
    def _actor_critic(self) -> ActorCritic:
        return cast("ActorCritic", self.learner)

    async def _report(self, kind: str, *parts: Array) -> Inbox:
        """An agent that learns nothing from incentives holds the round, and says nothing in it."""
        learns = np.asarray(self.seat.learns and not self.seat.selfish)
        return await self.peers.exchange(kind, np.stack(parts, axis=1), where=learns)

    def _learn_incentives(self, rollout: Rollout) -> None:
        giver, pending, heard = self.giver, self._pending, self._heard
        assert heard is not None
        self._pending, self._heard = {}, None
        updates, arrived = pending["updates"].swapaxes(0, 1), pending["arrived"].T & heard.arrived
        gains = giver.gains(updates, heard.values, arrived, giver.advantages(rollout))
        observations = pending["trajectory"][..., : self.learner.spaces.observation_size].swapaxes(0, 1)
        moves = pending["moves"].transpose(1, 2, 0, 3)
        gave = np.asarray((moves != UNHEARD).any(axis=(0, 1, 3)))
        giver.adam.step(giver.gradient(observations, moves, gains), self.settings.lr, gave)


def _is_odd(rollout: Rollout) -> bool:
    """By the run's own count, which borrowed agents share whatever their stage."""
    return rollout.epoch % 2 == 1
