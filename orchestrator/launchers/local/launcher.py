"""Has the fork server start each worker, and reports their exits."""

import asyncio
import contextlib
import functools
from collections.abc import Sequence

from orchestrator.launchers.base import IdleMemory, LaunchContext, Launcher, choose_endpoint
from orchestrator.launchers.local.fork_client import Child, shared_fork_server
from quidpro.plan import Plan
from quidpro.wire.credentials import LOOPBACK, Credentials

# How long a killed worker's exit is waited for.
_KILL_WAIT_S = 5


class LocalLauncher(Launcher):
    is_local = offers_devices = True
    idle_memory = IdleMemory(launcher=380, each_worker=25)

    def __init__(self, plan: Plan, workers: int) -> None:
        super().__init__(plan, workers)
        self.endpoint = choose_endpoint(plan, LOOPBACK)
        self._stack = contextlib.ExitStack()
        self._children: dict[str, tuple[Child, asyncio.Future[int]]] = {}

    @classmethod
    def warm_up(cls) -> contextlib.AbstractContextManager[object]:
        return shared_fork_server()

    def open(self, context: LaunchContext) -> None:
        super().open(context)
        self._fork_server = self._stack.enter_context(shared_fork_server())

    async def start(self, workers: Sequence[Credentials]) -> None:
        for credentials in workers:
            self._kill(credentials.worker)
            child = self._fork_server.fork(credentials, self.context.log_of(credentials.worker))
            exited = asyncio.wrap_future(child.exited)
            exited.add_done_callback(functools.partial(self._report_exit, credentials.worker))
            self._children[credentials.worker] = child, exited
        for child, _ in self._children.values():
            await asyncio.wrap_future(child.server_ready)

    async def close(self, grace_s: float) -> None:
        with self._stack:
            for worker in self._children:
                self._stack.callback(self._kill, worker)
            if exits := [exited for child, exited in self._children.values() if child.server_ready.done()]:
                await asyncio.wait(exits, timeout=grace_s)
                for child, _ in self._children.values():
                    child.kill()
                await asyncio.wait(exits, timeout=_KILL_WAIT_S)

    def _kill(self, worker: str) -> None:
        """Kills a worker's process, if it has one, without reporting its exit."""
        if worker in self._children:
            child, exited = self._children.pop(worker)
            child.kill()
            exited.cancel()

    def _report_exit(self, worker: str, exited: asyncio.Future[int]) -> None:
        if worker in self._children and self._children[worker][1] is exited:
            self.context.on_exit(worker, exited.result())
