"""Workers as processes on this machine."""

import asyncio
import contextlib
import functools
from collections.abc import Sequence

from orchestrator.launchers.base import Launch, Launcher
from orchestrator.launchers.nursery import Child, warm_nursery
from quidpro.ticket import Ticket


class LocalLauncher(Launcher):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._held = contextlib.ExitStack()
        self._nursery = self._held.enter_context(warm_nursery())
        self._children: dict[str, tuple[Child, asyncio.Future[int]]] = {}

    async def start(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            if earlier := self._children.get(ticket.worker):
                earlier[0].kill()
            child = self._nursery.fork(ticket, self.launch.logs / f"{ticket.worker}.log")
            exited = asyncio.wrap_future(child.exited)
            exited.add_done_callback(functools.partial(self._report_exit, ticket.worker))
            self._children[ticket.worker] = child, exited
        await asyncio.shield(asyncio.wrap_future(self._nursery.ready))

    async def close(self, grace_s: float) -> None:
        with self._held:
            if exits := [exited for _, exited in self._children.values()]:
                if grace_s:
                    await asyncio.wait(exits, timeout=grace_s)
                for child, _ in self._children.values():
                    child.kill()
                if self._nursery.ready.done():
                    await asyncio.wait(exits)

    def _report_exit(self, worker: str, exited: asyncio.Future[int]) -> None:
        if self._children[worker][1] is exited:
            self.launch.on_exit(worker, exited.result())
