"""The roles that one worker hosts, for one attempt at a run."""

import asyncio
import contextlib
import pkgutil
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from agent_node.learners import LEARNERS
from agent_node.protocols import PROTOCOLS, find_protocol
from env_server.games import GAMES
from orchestrator.worker.deadlines import RoleFailed, await_roles
from quidpro.arrays import State, nest, unnest
from quidpro.exchange.mesh import Mesh
from quidpro.plan import ENV, Plan
from quidpro.plugins.catalogue import locate
from quidpro.role import Role
from quidpro.settings import RunSettings
from quidpro.transports import TRANSPORTS
from quidpro.transports.base import TransportContext
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.credentials import Credentials, heartbeat_s


class RoleHost:
    def __init__(self, assignment: pb.Assignment, credentials: Credentials) -> None:
        self.plan = Plan.model_validate_json(assignment.plan)
        self._assignment = assignment
        self._seeds = range(assignment.first_seed, assignment.first_seed + assignment.seeds)
        self._context = TransportContext(self.plan, credentials, assignment.attempt, dict(assignment.access))
        self.heartbeat = self._context.heartbeat
        self.beat_s = heartbeat_s(self.plan.run.timeout_s, len(self.plan.links))
        self._meshes: dict[str, Mesh] = {}
        self._roles: dict[str, Role] = {}

    async def set_up(self) -> str:
        """Builds the roles as they were at the checkpoint. Returns the address that peers must call."""
        transport = locate("transport", self.plan.run.transport, TRANSPORTS)
        state = safetensors.numpy.load(self._assignment.state) if self._assignment.state else None
        address, trusted = "", not transport.serialises and _is_all_built_in(self.plan.run)
        for name in self._assignment.roles:
            await self.heartbeat.yield_if_due()
            mesh = self._meshes[name] = Mesh(transport(name, self._context), trusted)
            try:
                role = self._roles[name] = role_class(self.plan, name)(self.plan, self._seeds, mesh)
                if state and (own := unnest(state, name)):
                    role.restore(own)
                address = await mesh.transport.listen()
            except (Exception, SystemExit) as error:
                raise RoleFailed(f"role {name}, while starting") from error
        return address

    async def connect(self, links: Sequence[pb.Introduction]) -> None:
        for mesh in self._meshes.values():
            await mesh.transport.connect(links)

    async def play(self, epoch: int) -> pb.Report:
        tasks = {name: asyncio.create_task(self._play(name, epoch)) for name in self._roles}
        try:
            first, *others = await await_roles(
                tasks, self._meshes, epoch, self.plan.run.timeout_s, self.beat_s
            )
        finally:
            for task in tasks.values():
                task.cancel()
        for other in others:
            first.MergeFrom(other)
        return first

    def snapshot(self) -> State:
        state = nest(**{name: role.state() for name, role in self._roles.items()})
        return {name: np.array(array, order="C") for name, array in state.items()}

    def socket_bytes(self) -> list[pb.SocketBytes]:
        return [
            pb.SocketBytes(sender=sender, receiver=receiver, **carried._asdict())
            for mesh in self._meshes.values()
            for (sender, receiver), carried in mesh.transport.socket_counts().items()
            if sender == mesh.role or mesh.transport.relay or mesh.counts_for_senders
        ]

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            for mesh in self._meshes.values():
                stack.push_async_callback(mesh.close)
            for role in self._roles.values():
                stack.callback(role.close)

    async def _play(self, name: str, epoch: int) -> pb.Report:
        report = pb.Report(epoch=epoch)
        try:
            for column, values in (await self._roles[name].play(epoch)).items():
                report.figures.add(name=column, role=name, values=np.asarray(values, float).tolist())
        except (Exception, SystemExit) as error:
            raise RoleFailed(f"role {name}, in epoch {epoch}") from error
        meter = self._meshes[name].read_meter()
        for link, counts in meter.traffic.items():
            sender, receiver, kind = link
            row = report.traffic.add(sender=sender, receiver=receiver, kind=kind, **counts.fields())
            if link in meter.by_seed:
                row.messages_by_seed[:], row.payload_bytes_by_seed[:] = meter.by_seed[link].tolist()
        for kind, seconds in meter.waits.items():
            report.waits.add(role=name, kind=kind, seconds=np.array(seconds, "<f4").tobytes())
        report.trace.extend(meter.trace)
        return report


def role_class(plan: Plan, name: str) -> type[Role]:
    targets = {ENV: "env_server.server:EnvServer", **find_protocol(plan.run.protocol.name).third_parties}
    kind: type[Role] = pkgutil.resolve_name(targets.get(name, "agent_node.agent:Agent"))
    return kind


def _is_all_built_in(run: RunSettings) -> bool:
    members = map(run.member, range(run.agents))
    return run.game.name in GAMES and all(
        member.protocol.name in PROTOCOLS and member.learner.name in LEARNERS for member in members
    )
