"""Workers that the user starts, anywhere, each with a file of credentials."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from orchestrator.launchers.base import Endpoint, Launch, Launcher, choose_endpoint
from orchestrator.worker.credential_files import write_credentials
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.wire.credentials import LOOPBACK, Credentials


class ManualLauncher(Launcher):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.join_timeout_s = launch.plan.run.control.wait_s
        self._folder = Path(launch.plan.run.control.credentials or launch.logs.parent / "credentials")
        self._files: set[Path] = set()

    @classmethod
    def survey(cls, plan: Plan, workers: int) -> Endpoint:
        _check_containers(plan, workers)
        # Two runs would overwrite each other's files, and a folder of the user's would lose its own.
        if (folder := plan.run.control.credentials) and Path(folder).exists():
            raise BadInput(f"control.credentials: {folder} exists; remove it, or name a new folder")
        return choose_endpoint(plan, plan.run.control.host or LOOPBACK)

    @classmethod
    def capacity(cls, plan: Plan, workers: int) -> int:
        return 1

    async def start(self, all_credentials: Sequence[Credentials]) -> None:
        if not all_credentials:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = [write_credentials(credentials, self._folder) for credentials in all_credentials]
        if self._files:
            advice = "Waiting for these roles to come back. Start again any whose process has ended:"
        elif self.launch.context.endpoint.on_loopback:
            advice = "Start each role on this machine (for other hosts, set control.host to its address):"
        else:
            advice = "Copy each role's file, which is secret, to its host, and start the role there:"
        self._files.update(files)
        self.launch.notify("\n  ".join([advice, *(f"quidpro join {shlex.quote(str(f))}" for f in files)]))

    async def close(self, grace_s: float) -> None:
        for file in self._files:
            file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._folder.rmdir()


def _check_containers(plan: Plan, workers: int) -> None:
    """Under `docker compose up`, the containers are there before the settings are read."""
    if not (containers := os.environ.get("QUIDPRO_AGENT_CONTAINERS")):
        return
    if plan.run.transport == "memory" and workers > 1:
        raise BadInput(
            "transport=memory: `docker compose up` has a container for each role, and none for shares of "
            "several seeds. Use transport=grpc, or launcher=compose."
        )
    if plan.run.agents != int(containers):
        raise BadInput(
            f"this run has {plan.run.agents} agents, and `docker compose up` has started containers for "
            f"{containers}. Set QUIDPRO_AGENTS={plan.run.agents}."
        )
