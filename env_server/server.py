"""The environment server's loop."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np

from env_server.deals import Deals
from env_server.games import find_game
from env_server.games.base import Game, Outcome
from env_server.practice import WithPractice
from env_server.transfers import Transfers
from env_server.turns import Turns, padded
from quidpro.arrays import Array, Bools, Figures, Floats
from quidpro.cores import usable_cores
from quidpro.dice import Dice
from quidpro.errors import RunFailed
from quidpro.exchange.faults import sleep_until
from quidpro.exchange.mesh import Mesh
from quidpro.exchange.trace import Tracer
from quidpro.plan import ENV, Plan
from quidpro.plugins.checks import BadPlugin
from quidpro.role import Role
from quidpro.settings.drift import DRIFT_FACTOR
from quidpro.wire.credentials import ABSENCES, CONTINUOUS, MASKS, TRANSFERS
from quidpro.wire.frames import (
    ACTION,
    FLOAT32,
    INT32,
    OBSERVATION,
    Frame,
    Layout,
    action_layout,
    agreement_layout,
    refusal,
)


class EnvServer(Role):
    """Steps the game for all agents. It carries nothing from one epoch to the next."""

    def __init__(self, plan: Plan, seeds: range, mesh: Mesh) -> None:
        super().__init__(plan, seeds, mesh)
        if plan.game.continuous:
            self._require(CONTINUOUS, "continuous actions", ())
        if plan.transfers:
            self._require(TRANSFERS, "transfers that the server enforces", (), "protocol")
        self._transfers = Transfers(plan, len(seeds)) if plan.transfers else None
        self.game = _new_game(plan)
        if plan.counted_episodes < plan.run.episodes:
            self.game = WithPractice(self.game, _new_game(plan), plan.counted_episodes)
        self._agents = plan.agents
        self._layouts = [action_layout(plan, len(seeds), agent) for agent in range(plan.run.agents)]
        self._round_trip_s = 2 * plan.run.network.env_delay_ms / 1000
        self._deals: Deals | None = None
        self.game.cores = plan.run.game_cores or usable_cores()
        self.game.set_up(Dice(seeds, ENV, "set-up"))

    async def play(self, epoch: int) -> Figures:
        shape = (len(self._agents), len(self.seeds), self.plan.run.episodes)
        returns, factor = np.zeros(shape), self.plan.run.drift.factor(self.plan.stage(epoch))
        self.game.reset(Dice(self.seeds, ENV, epoch), self.plan.run.episodes)
        self._turns = turns = Turns(self.game, shape)
        if self.plan.deal_steps:
            self._deals = Deals(self.plan.deal_steps, self.plan.game.action_counts, shape[1:])
        self._tracer = Tracer.if_wanted(self.plan, self.seeds, self.mesh, epoch)
        # For each round, [agent, seed, episode]: where a frame to or from the agent held a message.
        self._told: list[Bools] = []
        self._heard: list[Bools] = []
        if transfers := self._transfers:
            transfers.begin(epoch, await self._hear_agreements(epoch))
        self._tell(epoch, 0, Outcome(np.zeros(shape, np.float32)), turns.active, turns.running)
        for step in range(1, self.plan.game.steps + 1):
            active, running = turns.active, turns.running
            outcome = turns.step(await self._hear_actions(epoch, step - 1))
            # The figures stay in the game's own units, so that they compare across epochs.
            returns += outcome.rewards
            received = transfers.settle(outcome.rewards, active) * factor if transfers else None
            if factor != 1:
                outcome.rewards = outcome.rewards * factor
            self._tell(epoch, step, outcome, active, running, received)
            if turns.over:
                break
        self._count_messages()
        by_agent = self._means("return", returns)
        figures, own = self.game.figures(), self._deals.figures() if self._deals else {}
        if transfers:
            own |= transfers.figures() | self._means("payoff", returns + transfers.received)
        if self.plan.run.drift.on:
            own[DRIFT_FACTOR] = np.full(shape[1], factor)
        if shared := figures.keys() & own.keys():
            raise BadPlugin(f"the game's figure {min(shared)!r} has the name of the server's; rename it")
        return {"efficiency": sum(by_agent.values(), np.zeros(shape[1])), **by_agent, **figures, **own}

    def close(self) -> None:
        self.game.close()

    def _means(self, name: str, totals: Floats) -> Figures:
        """A column for each agent, from [agent, seed, episode]."""
        means = totals[..., : self.plan.counted_episodes].mean(axis=2)
        return {f"{name}_{agent}": mean for agent, mean in zip(self._agents, means, strict=True)}

    async def _hear_agreements(self, epoch: int) -> list[Frame]:
        if not self.plan.bargains:
            return []
        layouts = [agreement_layout(self.plan, len(self.seeds))] * len(self._agents)
        return await self._hear(epoch, 0, layouts)

    async def _hear(self, epoch: int, step: int, layouts: Sequence[Layout]) -> list[Frame]:
        frames = await self.mesh.receive(self._agents, ACTION, epoch, step, layouts)
        if self._round_trip_s:
            # The actions' way here and the observations' way back, so that foreign agents are delayed too.
            await sleep_until(perf_counter() + self._round_trip_s)
            self.mesh.meter.waits[ACTION][-1] += self._round_trip_s
        return frames

    async def _hear_actions(self, epoch: int, step: int) -> Array:
        frames = await self._hear(epoch, step, self._layouts)
        self._heard.append(self._turns.active)
        if self._tracer:
            for agent, frame, active in zip(self._agents, frames, self._turns.active, strict=True):
                self._tracer.frame(agent, ENV, frame, active)
        if self.plan.game.continuous:
            return padded([frame.arrays["action"] for frame in frames])
        actions = np.array([frame.arrays["action"] for frame in frames])
        if self._deals:
            actions = self._deals.enforce(step, frames, actions, self._turns.active, self._turns.forbidden)
        if (forbidden := self._turns.forbidden(actions)) is not None:
            raise refusal(
                str(np.argwhere(forbidden)[0, 0]),
                f"the game's mask forbids its action {actions[forbidden][0]} at step {step}. "
                "A learner or protocol must choose among `rollout.allowed[step]`",
            )
        return actions

    def _tell(
        self,
        epoch: int,
        step: int,
        outcome: Outcome,
        was_active: Bools,
        was_running: Bools,
        received: Floats | None = None,
    ) -> None:
        turns, told = self._turns, was_active
        if turns.absences:
            self._require(ABSENCES, "agents that leave or enter during an episode", ())
            told = was_active | turns.active
        self._told.append(told)
        if turns.masks:
            unmasked = [agent for index, agent in enumerate(self._agents) if index not in turns.masks]
            self._require(MASKS, "action masks", unmasked)
        fields = {
            "observation": self.game.observe(),
            "reward": outcome.rewards.astype(np.float32, copy=False),
            "terminated": outcome.terminated,
            "truncated": outcome.truncated,
            "neighbours": self.game.neighbours(),
            "enforced": self._deals.bound if self._deals else None,
            "transfer": None if received is None else received.astype(np.float32),
        }
        present = [(name, by_agent) for name, by_agent in fields.items() if by_agent is not None]
        for index, agent in enumerate(self._agents):
            arrays = {name: by_agent[index] for name, by_agent in present}
            if index in turns.masks:
                arrays["allowed"] = turns.masks[index]
            if turns.absences:
                arrays["playing"] = turns.active
            if self._transfers and not step:
                arrays["rule"] = self._transfers.rule
            frame = Frame(OBSERVATION, epoch, step, arrays, turns.over)
            self.mesh.send((agent,), frame)
            if self._tracer:
                self._tracer.frame(ENV, agent, frame, told[index])
        if self._tracer:
            self._tracer.boards(step, self.game.board, np.asarray(was_running.any(axis=0)))

    def _count_messages(self) -> None:
        """A message to an agent is an observation and a reward, and one from it an action.

        These links lose nothing, so the server's count stands for both ends.
        """
        traffic, game = self.mesh.meter.traffic, self.plan.game
        sent, delivered = (np.sum(rounds, axis=(0, 2, 3)).tolist() for rounds in (self._told, self._heard))
        for index, agent in enumerate(self._agents):
            told, heard = traffic[ENV, agent, OBSERVATION], traffic[agent, ENV, ACTION]
            told.messages, heard.delivered = sent[index], delivered[index]
            observation = game.observation_sizes[index] * np.dtype(game.observation_type).itemsize
            action = game.action_counts[index] * FLOAT32.itemsize if game.continuous else INT32.itemsize
            told.payload_bytes = told.messages * (observation + FLOAT32.itemsize)
            heard.payload_bytes = heard.delivered * action

    def _require(self, feature: str, need: str, exempt: Sequence[str], part: str = "game") -> None:
        """Called when the need arises, since no trial can show that a game will never have it."""
        for role in self.plan.lacking.get(feature, ()):
            if role not in exempt:
                raise RunFailed(
                    f"{part}={getattr(self.plan.run, part).name} has {need}, which role {role} does not "
                    f"understand: its Hello lacks the feature {feature!r}"
                )


def _new_game(plan: Plan) -> Game:
    game = find_game(plan.run.game.name)
    return game(game.Settings(**plan.run.game.options), plan.run.agents)
