"""The mediator's loop: a role of its own, which knows only what the agents tell it."""

import numpy as np

from agent_node.mediator.policy import CoalitionPolicy, Reports
from agent_node.mediator.protocol import DELEGATION, INSTRUCTION, REPORT, MediatorSettings
from agent_node.seat import Seat
from quidpro.arrays import Bools, Figures, State
from quidpro.exchange.mesh import Mesh
from quidpro.exchange.peers import Peers
from quidpro.plan import Plan
from quidpro.role import Role
from quidpro.wire.frames import BOOL, FLOAT32, Field, Frame


class Mediator(Role):
    def __init__(self, plan: Plan, seeds: range, mesh: Mesh) -> None:
        super().__init__(plan, seeds, mesh)
        self.seat = Seat(plan, seeds, mesh.role)
        self.peers = Peers(plan, seeds, mesh, plan.agents)
        self.policy = CoalitionPolicy(MediatorSettings(**plan.run.protocol.options), self.seat)
        size = plan.game.observation_sizes[0]
        self._delegation = Field(np.dtype(plan.game.observation_type), (size,))
        self._report = Field(FLOAT32, (2 + size,))
        forwarded = {
            "allowed": Field(BOOL, (*self.seat.batch, plan.game.action_counts[0]), optional=True),
            "playing": Field(BOOL, self.seat.batch, optional=True),
        }
        self._layouts = [forwarded] * plan.run.agents

    async def play(self, epoch: int) -> Figures:
        slots = np.ones((self.plan.game.steps, *self.seat.batch), bool)
        self.peers.begin(epoch)
        self.policy.begin(epoch)
        for step in range(len(slots)):
            self.peers.set_slots(step, slots[step])
            frames = await self.mesh.receive(self.peers.names, DELEGATION, epoch, step, self._layouts)
            delegations = await self.peers.receive(DELEGATION, self._delegation, frames=frames)
            if delegations.last:
                break
            members = delegations.arrived
            actions = self.policy.act(step, members, delegations.values, _stacked(frames, "allowed"))
            playing = _stacked(frames, "playing")
            willing = members if playing is None else members | ~playing
            unanimous = np.broadcast_to(willing.all(axis=0), members.shape)
            self.peers.send(INSTRUCTION, np.stack([actions, unanimous], axis=-1), where=members, each=True)
        learnt = await self._learn(slots) if self.plan.run.learn else {}
        return self.peers.count_sent() | learnt

    def state(self) -> State:
        return self.policy.state()

    def restore(self, state: State) -> None:
        self.policy.restore(state)

    async def _learn(self, slots: Bools) -> Figures:
        """A frozen mediator still hears the reports."""
        self.peers.set_slots(0, slots)
        inbox = await self.peers.receive(REPORT, self._report)
        if not self.seat.learns:
            return {}
        rewards, followed, observations = inbox.values[..., 0], inbox.values[..., 1], inbox.values[..., 2:]
        gaps = (-followed).clip(0, len(slots)).astype(int) if followed.min() < 0 else None
        return self.policy.update(Reports(inbox.arrived, rewards, followed > 0, observations, gaps))


def _stacked(frames: list[Frame], name: str) -> Bools | None:
    """[agent, ...]: an optional array of the frames, all true for an agent that left it out."""
    if not any(name in frame.arrays for frame in frames):
        return None
    return np.array(np.broadcast_arrays(*(frame.arrays.get(name, True) for frame in frames)))
