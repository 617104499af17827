"""Workers as actors, spread over a Ray cluster. Their frames still take quidpro's own links."""

import asyncio
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError

from orchestrator.launchers import user_code
from orchestrator.launchers.base import Launcher, choose_endpoint
from orchestrator.launchers.ray import cluster
from orchestrator.launchers.ray.actor import WorkerActor
from orchestrator.worker import ENVIRONMENT
from quidpro.errors import RunFailed
from quidpro.plan import Plan
from quidpro.settings import RunSettings
from quidpro.wire.credentials import Credentials

_QUIET_WAIT_S = 20


class RayLauncher(Launcher):
    def __init__(self, plan: Plan, workers: int) -> None:
        super().__init__(plan, workers)
        # Refuses a cluster that is too small.
        cluster.count_runs(plan.run.ray, workers)
        self.endpoint = choose_endpoint(plan, plan.run.control.host or ray.util.get_node_ip_address())
        self._settings, self._code = plan.run.ray, user_code.pack(plan)
        self._actors: dict[str, Any] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    @classmethod
    def max_runs(cls, plan: Plan, workers: int) -> int:
        return cluster.count_runs(plan.run.ray, workers)

    @classmethod
    def game_cores(cls, run: RunSettings, servers: int, cores: int) -> int:
        return max(1, int(run.ray.cpus))

    async def start(self, workers: Sequence[Credentials]) -> None:
        actor = ray.remote(WorkerActor).options(
            num_cpus=self._settings.cpus, scheduling_strategy="SPREAD", runtime_env={"env_vars": ENVIRONMENT}
        )
        for credentials in workers:
            self._end(credentials.worker)
            self._actors[credentials.worker] = actor.remote(credentials.worker)
        placed = asyncio.gather(*(self._place(credentials) for credentials in workers))
        notice = asyncio.get_running_loop().call_later(
            _QUIET_WAIT_S, self.context.notify, "Waiting for Ray to place the roles."
        )
        try:
            await asyncio.wait_for(placed, self._settings.wait_s)
        except TimeoutError:
            waiting = ", ".join(worker for worker in self._actors if worker not in self._running)
            raise RunFailed(
                f"Ray found no room for role {waiting} in {self._settings.wait_s:g} s. "
                "Add nodes, lower ray.cpus or raise ray.wait_s, then `quidpro resume` the run."
            ) from None
        finally:
            notice.cancel()

    async def close(self, grace_s: float) -> None:
        try:
            if grace_s and self._running:
                await asyncio.wait(self._running.values(), timeout=grace_s)
        finally:
            for worker in list(self._actors):
                self._end(worker)

    async def _place(self, credentials: Credentials) -> None:
        actor = self._actors[credentials.worker]
        try:
            self._write(credentials.worker, f"on Ray node {await actor.node.remote()}\n")
        except RayActorError as error:
            # Otherwise its node has died, which `_run` will report.
            if error.actor_init_failed:
                self._write(credentials.worker, f"{error}\n")
                raise RunFailed(
                    f"Ray could not start role {credentials.worker} ({str(error).strip().splitlines()[-1]}). "
                    "Install the same release of quidpro on every node."
                ) from None
        if self._actors.get(credentials.worker) is actor:
            self._running[credentials.worker] = asyncio.create_task(self._run(credentials))

    async def _run(self, credentials: Credentials) -> None:
        try:
            code, output = await self._actors[credentials.worker].run.remote(credentials, self._code)
        except RayError as error:
            code, output = 1, f"{error}\n"
        self._write(credentials.worker, output)
        self.context.on_exit(credentials.worker, code)

    def _end(self, worker: str) -> None:
        if task := self._running.pop(worker, None):
            task.cancel()
        if actor := self._actors.pop(worker, None):
            ray.kill(actor)

    def _write(self, worker: str, text: str) -> None:
        with self.context.log_of(worker).open("a") as log:
            log.write(text)
