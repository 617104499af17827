"""Workers that the user starts, anywhere, each with a file of credentials."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from orchestrator.launchers.base import Launcher, choose_endpoint
from orchestrator.worker.credential_files import write_credentials
from quidpro.addresses import is_loopback
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.settings import RunSettings
from quidpro.wire.credentials import LOOPBACK, Credentials


class ManualLauncher(Launcher):
    offers_devices = True

    def __init__(self, plan: Plan, workers: int) -> None:
        super().__init__(plan, workers)
        # Under `docker compose up`, it is containers that take the files, and not the user.
        self._agent_containers = os.environ.get("QUIDPRO_AGENT_CONTAINERS")
        if self._agent_containers:
            _check_containers(plan, workers, int(self._agent_containers))
        # Two runs would overwrite each other's files, and a folder of the user's would lose its own.
        if (folder := plan.run.control.credentials) and Path(folder).exists():
            raise BadInput(f"control.credentials: {folder} exists; remove it, or name a new folder")
        self.endpoint = choose_endpoint(plan, plan.run.control.host or LOOPBACK)
        self.join_timeout_s = plan.run.control.wait_s
        self._files: set[Path] = set()

    @property
    def _folder(self) -> Path:
        return Path(self.plan.run.control.credentials or self.context.logs.parent / "credentials")

    @classmethod
    def max_runs(cls, plan: Plan, workers: int) -> int:
        return 1

    @classmethod
    def game_cores(cls, run: RunSettings, servers: int, cores: int) -> int | None:
        return None if servers == 1 else super().game_cores(run, servers, cores)

    @classmethod
    def shares_loopback(cls, run: RunSettings) -> bool:
        return is_loopback(run.control.host or LOOPBACK)

    def shown_metrics_url(self, page: str) -> str:
        return os.environ.get("QUIDPRO_METRICS_URL", page)

    def shown_command(self, words: str) -> str:
        if not self._agent_containers:
            return super().shown_command(words)
        return f"QUIDPRO_COMMAND={shlex.quote(words)}"

    async def start(self, workers: Sequence[Credentials]) -> None:
        if not workers:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = [write_credentials(credentials, self._folder) for credentials in workers]
        if not self._agent_containers:
            self._say_how_to_join(files)
        self._files.update(files)

    def _say_how_to_join(self, files: list[Path]) -> None:
        if self._files:
            advice = "Waiting for these roles to come back. Start again any whose process has ended:"
        elif self.endpoint.on_loopback:
            advice = "Start each role on this machine (for other hosts, set control.host to its address):"
        else:
            advice = "Copy each role's file, which is secret, to its host, and start the role there:"
        self.context.notify("\n  ".join([advice, *(f"quidpro join {shlex.quote(str(f))}" for f in files)]))

    async def close(self, grace_s: float) -> None:
        for file in self._files:
            file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._folder.rmdir()


def _check_containers(plan: Plan, workers: int, containers: int) -> None:
    """Under `docker compose up`, the containers are there before the settings are read."""
    if plan.run.transport == "memory" and workers > 1:
        raise BadInput(
            "transport=memory: `docker compose up` has a container for each role, and none for shares of "
            "several seeds. Use transport=grpc, or launcher=compose."
        )
    if plan.run.agents != containers:
        raise BadInput(
            f"this run has {plan.run.agents} agents, and `docker compose up` has started containers for "
            f"{containers}. Set QUIDPRO_AGENTS={plan.run.agents}."
        )
