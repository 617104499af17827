"""Workers in containers, with Prometheus beside them. The orchestrator stays in the user's process."""

import asyncio
import contextlib
import dataclasses
import os
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from orchestrator.launchers import user_code
from orchestrator.launchers.base import Endpoint, IdleMemory, Launcher, choose_endpoint
from orchestrator.launchers.brokers.base import Broker
from orchestrator.launchers.compose import docker
from orchestrator.launchers.compose.broker_keys import make_keys, take_client_access
from orchestrator.launchers.compose.project import Project
from orchestrator.worker.credential_files import encode
from quidpro.addresses import join_address
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.wire.credentials import LOOPBACK, Credentials

# What a container may need beyond a local process, to start or to stop. Each imports torch for itself.
_START_S = 15
_LAST_SCRAPE_S = 30
# Takes the project down once its input ends, as when the orchestrator dies.
_CLEANUP_SCRIPT = 'read -r _; "$@" down --volumes --timeout 5; rm -rf -- "$0"'


class ComposeLauncher(Launcher):
    idle_memory = IdleMemory(launcher=0, each_worker=280)
    brings_broker = True

    def __init__(self, plan: Plan, workers: int) -> None:
        super().__init__(plan, workers)
        docker.check_engine()
        self._code = user_code.pack(plan)
        if (image := plan.run.compose.image) and not docker.has_image(image):
            raise BadInput(f"compose.image={image}: Docker has no such image; build or pull it first")
        self.endpoint = _endpoint_for_containers(plan)
        if plan.run.transport == "mqtt" and not plan.run.mqtt.url:
            self._broker_keys = make_keys()
            self.broker = Broker(take_client_access(self._broker_keys))
        self.join_timeout_s = plan.run.timeout_s + _START_S * len(plan.links)
        self._cleanup: subprocess.Popen[bytes] | None = None
        self._attached: dict[str, asyncio.Task[None]] = {}

    @property
    def _log(self) -> Path:
        return self.context.logs / "compose.log"

    async def start(self, workers: Sequence[Credentials]) -> None:
        if not self._cleanup:
            await self._create([credentials.worker for credentials in workers])
        for credentials in workers:
            if earlier := self._attached.pop(credentials.worker, None):
                await self._run("docker", "stop", "-t", "0", self._project.container(credentials.worker))
                await asyncio.wait([earlier])
            self._attached[credentials.worker] = asyncio.create_task(self._attach(credentials))

    async def close(self, grace_s: float) -> None:
        if not self._cleanup:
            return
        try:
            if grace_s and self._attached:
                await asyncio.wait(self._attached.values(), timeout=grace_s + _START_S)
                await self.context.await_last_scrape(_LAST_SCRAPE_S)
        finally:
            attached, self._attached = self._attached, {}
            for task in attached.values():
                task.cancel()
            await asyncio.to_thread(self._cleanup.communicate)

    async def _create(self, workers: Sequence[str]) -> None:
        context, endpoint = self.context, self.endpoint
        image = self.plan.run.compose.image or await docker.own_image(
            context.logs / "image.log", context.notify
        )
        user = await asyncio.to_thread(docker.own_user)
        scratch = Path(tempfile.mkdtemp(prefix="quidpro-"))
        project = self._project = Project(f"quidpro-{secrets.token_hex(4)}", scratch, user)
        project.add_workers(workers, image, self._code)
        target = join_address(endpoint.known_as or endpoint.host, context.serve_metrics(endpoint.host))
        project.add_monitoring(target, context.logs.parent / "prometheus")
        if self.broker:
            project.add_broker(self._broker_keys)
        compose = project.write()
        with self._log.open("ab") as log:
            self._cleanup = subprocess.Popen(
                ["/bin/sh", "-c", _CLEANUP_SCRIPT, scratch, *compose],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        await self._run(*compose, "create")
        services = (await self._run(*compose, "config", "--services")).split()
        if helpers := [service for service in services if not service.startswith("role-")]:
            await self._run(*compose, "start", *helpers)
        for service, port in {"prometheus": "9090", "grafana": "3000"}.items():
            if service in helpers:
                context.notify(
                    f"{service.title()} at http://{await self._run(*compose, 'port', service, port)}"
                )

    async def _run(self, *command: str) -> str:
        """The command holds the clean-up script's input open, so it cannot create anything too late."""
        assert self._cleanup and self._cleanup.stdin
        with self._log.open("ab") as log:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                pass_fds=[self._cleanup.stdin.fileno()],
            )
        output, _ = await process.communicate()
        if process.returncode:
            raise docker.failure("Docker could not start the containers", self._log)
        return os.fsdecode(output).strip()

    async def _attach(self, credentials: Credentials) -> None:
        with self.context.log_of(credentials.worker).open("ab") as log:
            container = self._project.container(credentials.worker)
            process = await asyncio.create_subprocess_exec(
                *("docker", "start", "--attach", "--interactive", container),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        assert process.stdin
        # Docker stops passing the output on once the input ends, so that stays open.
        with contextlib.closing(process.stdin):
            process.stdin.write(encode(credentials))
            code = await process.wait()
        if self._attached.get(credentials.worker) is asyncio.current_task():
            # Docker reports a signal as a shell does.
            self.context.on_exit(
                credentials.worker, 128 - code if code - 128 in set(signal.Signals) else code
            )


def _endpoint_for_containers(plan: Plan) -> Endpoint:
    host = plan.run.control.host
    if not host and docker.is_desktop():
        return dataclasses.replace(choose_endpoint(plan, LOOPBACK), known_as="host.docker.internal")
    if not host and docker.is_rootless():
        raise BadInput(
            "the bridge of a rootless Docker engine does not lead to this machine. "
            "Set control.host to the machine's address on its network."
        )
    endpoint = choose_endpoint(plan, host or docker.gateway())
    if endpoint.on_loopback:
        raise BadInput(f"control.host={host}: containers cannot reach loopback")
    return endpoint
