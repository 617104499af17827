"""Ends an epoch in which a worker's roles have all come to a halt."""

import asyncio
from collections.abc import Mapping

from quidpro.errors import LinkLost
from quidpro.exchange.mesh import Mesh

# Roles that wait for a stuck role fail this much later than it does, so that the error names it.
_EXTRA_BEATS = 2


class RoleFailed(Exception):
    """Names the role and the epoch in which its `__cause__` was raised."""


async def await_roles[T](
    tasks: Mapping[str, asyncio.Task[T]],
    meshes: Mapping[str, Mesh],
    epoch: int,
    timeout_s: float,
    beat_s: float,
) -> list[T]:
    """The results of the roles' tasks.

    Idleness is counted in beats, not timed, so that a role's computing does not make the others look stuck.
    """
    idle_beats, rounds = 0, 0
    while True:
        done, pending = await asyncio.wait(tasks.values(), timeout=beat_s, return_when="FIRST_EXCEPTION")
        if errors := [error for task in tasks.values() if task in done and (error := task.exception())]:
            raise errors[0]
        if not pending:
            return [task.result() for task in tasks.values()]
        before = rounds
        rounds = sum(len(waits) for mesh in meshes.values() for waits in mesh.meter.waits.values())
        idle_beats = idle_beats + 1 if rounds == before else 0
        if idle_beats * beat_s <= timeout_s:
            continue
        for role, mesh in meshes.items():
            if tasks[role] in pending and not mesh.transport.mailbox.awaited:
                stuck = LinkLost(f"it awaited something other than a frame for timeout_s={timeout_s:g}")
                raise RoleFailed(f"role {role}, in epoch {epoch}") from stuck
            if (idle_beats - _EXTRA_BEATS) * beat_s > timeout_s:
                mesh.enforce_deadline(timeout_s)
