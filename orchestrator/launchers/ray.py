"""Workers as actors, spread over a Ray cluster. Their frames still take quidpro's own links."""

import asyncio
import dataclasses
from collections.abc import Sequence
from typing import Any

from orchestrator.launchers import own_code, ray_cluster
from orchestrator.launchers.base import Launch, Launcher, Venue, choose_venue
from orchestrator.worker import ENVIRONMENT
from orchestrator.worker.ray_host import RayHost
from quidpro.errors import RunFailed
from quidpro.plan import Plan
from quidpro.ticket import Ticket

_QUIET_WAIT_S = 20


class RayLauncher(Launcher):
    """Ray is imported late, so that `survey` can say when it is missing."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._settings, self._code = launch.plan.run.ray, launch.stage.venue.code
        self._actors: dict[str, Any] = {}
        self._plays: dict[str, asyncio.Task[None]] = {}

    @classmethod
    def survey(cls, plan: Plan, workers: int) -> Venue:
        cls.capacity(plan, workers)
        import ray

        venue = choose_venue(plan, plan.run.control.host or ray.util.get_node_ip_address())
        return dataclasses.replace(venue, code=own_code.pack(plan))

    @classmethod
    def capacity(cls, plan: Plan, workers: int) -> int:
        return ray_cluster.count_runs(plan.run.ray, workers)

    async def start(self, tickets: Sequence[Ticket]) -> None:
        import ray

        for ticket in tickets:
            self._end(ticket.worker)
            self._actors[ticket.worker] = (
                ray.remote(RayHost)
                .options(
                    num_cpus=self._settings.cpus,
                    scheduling_strategy="SPREAD",
                    runtime_env={"env_vars": ENVIRONMENT},
                )
                .remote(ticket.worker)
            )
        placed = asyncio.gather(*(self._place(ticket) for ticket in tickets))
        notice = asyncio.get_running_loop().call_later(
            _QUIET_WAIT_S, self.launch.notify, "Waiting for Ray to place the roles."
        )
        try:
            await asyncio.wait_for(placed, self._settings.wait_s)
        except TimeoutError:
            waiting = ", ".join(ticket.worker for ticket in tickets if ticket.worker not in self._plays)
            raise RunFailed(
                f"Ray found no room for role {waiting} in {self._settings.wait_s:g} s. "
                "Add nodes, lower ray.cpus or raise ray.wait_s, then `quidpro resume` the run."
            ) from None
        finally:
            notice.cancel()

    async def close(self, grace_s: float) -> None:
        try:
            if grace_s and self._plays:
                await asyncio.wait(self._plays.values(), timeout=grace_s)
        finally:
            for worker in list(self._actors):
                self._end(worker)

    async def _place(self, ticket: Ticket) -> None:
        from ray.exceptions import RayActorError

        actor = self._actors[ticket.worker]
        try:
            self._write(ticket.worker, f"on Ray node {await actor.node.remote()}\n")
        except RayActorError as error:
            # Otherwise its node has died, which playing will report.
            if error.actor_init_failed:
                self._write(ticket.worker, f"{error}\n")
                raise RunFailed(
                    f"Ray could not start role {ticket.worker} ({str(error).strip().splitlines()[-1]}). "
                    "Install the same release of quidpro on every node."
                ) from None
        if self._actors.get(ticket.worker) is actor:
            self._plays[ticket.worker] = asyncio.create_task(self._play(ticket))

    async def _play(self, ticket: Ticket) -> None:
        from ray.exceptions import RayError

        try:
            code, output = await self._actors[ticket.worker].play.remote(ticket, self._code)
        except RayError as error:
            code, output = 1, f"{error}\n"
        self._write(ticket.worker, output)
        self.launch.on_exit(ticket.worker, code)

    def _end(self, worker: str) -> None:
        import ray

        if play := self._plays.pop(worker, None):
            play.cancel()
        if actor := self._actors.pop(worker, None):
            ray.kill(actor)

    def _write(self, worker: str, text: str) -> None:
        with (self.launch.logs / f"{worker}.log").open("a") as log:
            log.write(text)
