"""MEDIATE: MATE with a token that the agents derive and agree on (Altmann, Winter et al. 2025)."""

import functools
from typing import Annotated

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Window
from agent_node.protocols.mate import acknowledge, largest_token
from agent_node.protocols.tokens import TokenProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro import settings
from quidpro.arrays import Bools, Figures, Floats, State, ordered_sum, ratio
from quidpro.errors import BadInput
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan
from quidpro.settings.base import Formerly, ForUpdate, Needs

SHARE = "share"
CONSENSUS = "consensus"


class Mediate(TokenProtocol):
    class Settings(settings.Settings):
        token: NonNegativeFloat = 0.1
        """The token that an agent starts with."""
        rate: ForUpdate[NonNegativeFloat] = 0.1
        """How fast an agent's token follows the change in its value."""
        consensus: bool = True
        """Whether all use the mean of their tokens. Without it, this is AutoMATE."""
        sovereign: Annotated[bool, Formerly(True), Needs("consensus", True)] = False
        """Whether an agent goes on adapting a token of its own, and not the one agreed on."""

    def __init__(self, settings: Settings, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        self.own_token, self.token = np.full((2, len(seat.seeds)), settings.token, np.float32)
        self.last_value = np.zeros_like(self.token)
        self.lowest_reward = np.full_like(self.token, np.inf)
        # The largest token that an honest peer may hold.
        self.limit = np.full_like(self.token, largest_token(seat.plan))

    @classmethod
    def check(cls, settings: Settings, plan: Plan) -> None:
        if settings.consensus != plan.run.protocol.options["consensus"]:
            raise BadInput("protocol.consensus: it must be the same for all agents, to hold the same rounds")

    async def shape(self, window: Window) -> Floats:
        token = np.broadcast_to(self.token[:, None], window.rewards.shape)
        # A borrowed agent may hold any token, and a frozen one does not follow its peers'.
        run = self.seat.plan.run
        limit = np.inf if run.trained_for or run.prior_epochs or run.frozen else self.limit[:, None]
        return await acknowledge(self, window.rewards, window.improvement, token, limit)

    async def finish(self, rollout: Rollout) -> None:
        if self.seat.learns:
            self._derive(rollout)
            if self.settings.consensus:
                mean, known = await self._agree(rollout)
                np.copyto(self.token, mean, where=known)
                # A peer may keep any earlier mean, including one that this agent missed.
                self.limit[:] = np.where(known, np.maximum(self.limit, mean), np.inf)
                if not self.settings.sovereign:
                    np.copyto(self.own_token, mean, where=known)
            else:
                self.token[:], self.limit[:] = self.own_token, np.inf
        elif self.seat.plan.run.learn and self.settings.consensus:
            # The peers' mean needs a frozen agent's share too.
            await self._agree(rollout)

    def figures(self, rollout: Rollout) -> Figures:
        return {"token": self.token}

    def state(self) -> State:
        names = ("own_token", "token", "last_value", "lowest_reward", "limit")
        return {name: getattr(self, name) for name in names}

    def restore(self, state: State) -> None:
        # A checkpoint of 0.1.0 has no limit.
        state = {"limit": np.array(np.inf)} | state
        for name, array in self.state().items():
            array[:] = state[name]

    def _derive(self, rollout: Rollout) -> None:
        """x ← max(0, x + rate · ρ · (v − v_prev) / v_prev)."""
        values = self.learner.values(rollout, slice(0, len(rollout.rewards)))[:-1] * rollout.active
        # `cumsum` adds in order, where the order of `sum` depends on the number of seeds.
        means = ratio(values.cumsum(axis=0)[-1], rollout.active.sum(axis=0))
        played = np.asarray(rollout.active.any(axis=(0, 2)))
        value = np.nanmedian(np.where(played[:, None], means, self.last_value[:, None]), axis=-1)
        lowest = rollout.rewards.min(axis=(0, 2), where=rollout.rewards != 0, initial=np.inf)
        self.lowest_reward[:] = np.minimum(self.lowest_reward, lowest)
        scale = np.nan_to_num(abs(self.lowest_reward), posinf=0)
        growth = (value - self.last_value) / np.where(self.last_value == 0, np.inf, self.last_value)
        self.own_token[:] = np.maximum(0, self.own_token + self.settings.rate * scale * growth)
        self.last_value[:] = value

    async def _agree(self, rollout: Rollout) -> tuple[Floats, Bools]:
        """The mean of all tokens, with nobody telling its own, and the seeds in which no share was lost."""
        plan, me, peers = self.seat.plan, self.seat.agent, list(map(int, self.peers.names))
        played = np.ones((plan.run.agents, len(self.token)), bool)
        if rollout.playing is not None:
            played = np.asarray(rollout.playing.any(axis=(1, 3)))
        noise = self.seat.dice(SHARE, rollout.epoch).uniform(len(peers) + 1).T
        shares = self.own_token * (1 / len(noise) + noise - np.roll(noise, 1, axis=0))
        received = await self.exchange(SHARE, shares[1:], each=True)
        # [seed, agent, (sum, known)]. A sum that lacks a share is only noise, so it stays unknown.
        sums = np.zeros((len(self.token), plan.run.agents, 2), np.float32)
        sums[:, me, 0] = shares[0] + ordered_sum(shares[1:] * ~played[peers]) + received.total()
        sums[:, me, 1] = (received.arrived | ~played[peers]).all(axis=0)
        reachable, relays = self._reachability
        for _ in range(relays):
            for heard in (await self.exchange(CONSENSUS, sums)).values:
                sums = np.where(heard[..., 1:] > 0, heard, sums)
        total, known = sums.cumsum(axis=1)[:, -1].T
        group = played[reachable[me]].sum(axis=0)
        return np.maximum(0, total / np.maximum(group, 1)), played[me] & (known == group)

    @functools.cached_property
    def _reachability(self) -> tuple[Bools, int]:
        plan = self.seat.plan
        return reachability(tuple(tuple(map(int, plan.peers(name))) for name in plan.agents))


# The agents that share a process all ask about one graph.
@functools.lru_cache(1)
def reachability(peers: tuple[tuple[int, ...], ...]) -> tuple[Bools, int]:
    """[agent, other]: whom a message can reach if it is passed on. And the most hops that this takes."""
    links = np.eye(len(peers), dtype=np.float32)
    for agent, own in enumerate(peers):
        links[agent, list(own)] = 1
    reached, hops = np.eye(len(peers), dtype=bool), 0
    while not np.array_equal(further := reached @ links > 0, reached):
        reached, hops = further, hops + 1
    return reached, hops
