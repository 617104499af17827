"""The environment server's loop."""

import numpy as np

from env_server.deals import Deals
from env_server.games import find_game
from env_server.games.base import Outcome
from quidpro.arrays import Bools, Figures, Ints
from quidpro.dice import Dice
from quidpro.frames import ACTION, OBSERVATION, Frame, action_layout
from quidpro.mesh import Mesh
from quidpro.plan import ENV, Plan
from quidpro.role import Role
from quidpro.trace import Tracer


class EnvServer(Role):
    """Steps the game for all agents. It carries nothing from one epoch to the next."""

    def __init__(self, plan: Plan, seeds: range, mesh: Mesh) -> None:
        super().__init__(plan, seeds, mesh)
        game = find_game(plan.run.game.name)
        self.game = game(game.Settings(**plan.run.game.options), plan.run.agents)
        self._agents = plan.agents
        self._layouts = [action_layout(plan, len(seeds), agent) for agent in range(plan.run.agents)]
        self._deals: Deals | None = None

    async def play(self, epoch: int) -> Figures:
        shape = (len(self._agents), len(self.seeds), self.plan.run.episodes)
        returns, active = np.zeros(shape), np.ones(shape, bool)
        self.game.reset(Dice(self.seeds, ENV, epoch), self.plan.run.episodes)
        if self.plan.deal_steps:
            self._deals = Deals(self.plan.deal_steps, self.plan.game.action_counts, shape[1:])
        self._tracer = Tracer.if_wanted(self.plan, self.seeds, self.mesh, epoch)
        # For each agent, its running episodes: each is one message in a frame to or from it.
        self._running: list[int] = active.sum(axis=(1, 2)).tolist()
        self._tell(epoch, 0, Outcome(np.zeros(shape, np.float32)), last=False)
        for step in range(1, self.plan.game.steps + 1):
            outcome = self.game.step(await self._hear_actions(epoch, step - 1, active))
            outcome = _within(outcome, active, out_of_time=step == self.plan.game.steps)
            returns += outcome.rewards
            running = self._running
            for ended in (outcome.terminated, outcome.truncated):
                if ended is not None:
                    active = active & ~ended
                    running = active.sum(axis=(1, 2)).tolist()
            self._tell(epoch, step, outcome, last=not any(running))
            if not any(running):
                break
            self._running = running
        means = returns.mean(axis=2)
        by_agent = {f"return_{agent}": mean for agent, mean in zip(self._agents, means, strict=True)}
        figures = self.game.figures() | (self._deals.figures() if self._deals else {})
        return {"efficiency": sum(by_agent.values(), np.zeros(shape[1])), **by_agent, **figures}

    async def _hear_actions(self, epoch: int, step: int, active: Bools) -> Ints:
        frames = await self.mesh.receive(self._agents, ACTION, epoch, step, self._layouts)
        for agent, frame, running in zip(self._agents, frames, self._running, strict=True):
            self.mesh.count_arrivals(agent, ACTION, running)
            if self._tracer:
                self._tracer.frame(agent, ENV, frame)
        actions = np.array([frame.arrays["action"] for frame in frames])
        return self._deals.enforce(step, frames, actions, active) if self._deals else actions

    def _tell(self, epoch: int, step: int, outcome: Outcome, last: bool) -> None:
        fields = {
            "observation": self.game.observe(),
            "reward": outcome.rewards.astype(np.float32, copy=False),
            "terminated": outcome.terminated,
            "truncated": outcome.truncated,
            "neighbours": self.game.neighbours(),
        }
        for index, agent in enumerate(self._agents):
            arrays = {name: by_agent[index] for name, by_agent in fields.items() if by_agent is not None}
            if self._deals:
                arrays["enforced"] = self._deals.binding
            frame = Frame(OBSERVATION, epoch, step, arrays, last)
            self.mesh.send((agent,), frame, self._running[index])
            if self._tracer:
                self._tracer.frame(ENV, agent, frame)
        if self._tracer:
            self._tracer.boards(step, self.game.board)


def _within(outcome: Outcome, active: Bools, out_of_time: bool) -> Outcome:
    """The outcome for the episodes that were still running. Each ends once, and in one way."""
    terminated = _if_any(outcome.terminated, active)
    running = active if terminated is None else active & ~terminated
    truncated = _if_any(running if out_of_time else outcome.truncated, running)
    return Outcome(np.where(active, outcome.rewards, 0), terminated, truncated)


def _if_any(flags: Bools | None, among: Bools) -> Bools | None:
    if flags is None:
        return None
    flags = flags & among
    return flags if np.count_nonzero(flags) else None
