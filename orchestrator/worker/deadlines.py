"""Ends an epoch in which a worker's roles have all come to a halt."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

from quidpro.errors import LinkLost
from quidpro.exchange.mesh import Mesh
from quidpro.wire.credentials import heartbeat_s

T = TypeVar("T")

# Those who wait for a stuck role complain this much later than it does, so that it is the one named.
_DEFERENCE_BEATS = 2


class RoleFailed(Exception):
    """Says where the exception that is its cause was raised."""


async def await_roles(
    parts: Mapping[str, asyncio.Task[T]], meshes: Mapping[str, Mesh], epoch: int, timeout_s: float
) -> list[T]:
    """The results of the roles' tasks.

    Idleness is counted in beats, not timed, so that a role's computing is not held against the others.
    """
    beat_s, idle_beats, rounds = heartbeat_s(timeout_s), 0, 0
    while True:
        done, pending = await asyncio.wait(parts.values(), timeout=beat_s, return_when="FIRST_EXCEPTION")
        if errors := [error for part in parts.values() if part in done and (error := part.exception())]:
            raise errors[0]
        if not pending:
            return [part.result() for part in parts.values()]
        before, rounds = (
            rounds,
            sum(len(waits) for mesh in meshes.values() for waits in mesh.meter.waits.values()),
        )
        idle_beats = idle_beats + 1 if rounds == before else 0
        if idle_beats * beat_s <= timeout_s:
            continue
        for role, mesh in meshes.items():
            if parts[role] in pending and not mesh.transport.mailbox.awaited:
                stuck = LinkLost(f"it awaited something other than a frame for timeout_s={timeout_s:g}")
                raise RoleFailed(f"role {role}, in epoch {epoch}") from stuck
            if (idle_beats - _DEFERENCE_BEATS) * beat_s > timeout_s:
                mesh.enforce_deadline(timeout_s)
