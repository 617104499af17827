"""Starts the user's command as one agent, and quidpro's own workers as the other roles."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence

from orchestrator.launchers.local.launcher import LocalLauncher
from orchestrator.worker.credential_files import write_credentials
from quidpro.errors import BadInput
from quidpro.plan import Plan
from quidpro.wire.credentials import Credentials

_TAIL_BYTES, _TAIL_LINES = 4000, 20


class AgentLauncher(LocalLauncher):
    def __init__(self, plan: Plan, command: str) -> None:
        super().__init__(plan, len(plan.links))
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise BadInput(f"--agent: cannot read the command: {error}") from None
        if not (self._words and shutil.which(self._words[0])):
            raise BadInput(f"--agent: {command!r} does not begin with a program that can be run")
        # The last agent but one both calls a role and is called by one.
        self.role = plan.agents[-2]
        self.join_timeout_s = plan.run.control.wait_s
        self.credentials: dict[str, Credentials] = {}
        # None unless the agent has ended before it was killed.
        self.exit_code: int | None = None
        self._process: subprocess.Popen[bytes] | None = None

    async def start(self, workers: Sequence[Credentials]) -> None:
        starting = {credentials.worker: credentials for credentials in workers}
        self.credentials |= starting
        if self.role in starting:
            self._start_agent(starting.pop(self.role))
        await super().start(list(starting.values()))

    async def close(self, grace_s: float) -> None:
        try:
            if self._process:
                # Another runtime may be slower to exit than quidpro's workers.
                await asyncio.wait([self._watching], timeout=self.plan.run.timeout_s if grace_s else 0)
                self._watching.cancel()
        finally:
            self.kill_agent()
            await super().close(0)

    def kill_own(self, worker: str) -> None:
        """Kills one of quidpro's workers, as a crash would."""
        self._children[worker][0].kill()

    def kill_agent(self) -> None:
        """Also ends what the command has started."""
        if process := self._process:
            self._process = None
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def last_output(self) -> list[str]:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _TAIL_BYTES))
            return log.read(_TAIL_BYTES).decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]

    def _start_agent(self, credentials: Credentials) -> None:
        self._log = self.context.log_of(self.role)
        with self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    [*self._words, write_credentials(credentials, self.context.logs)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    # Or a Python agent that is killed would lose what it has printed.
                    env=os.environ | {"PYTHONUNBUFFERED": "1"},
                    start_new_session=True,
                )
            except OSError as error:
                raise BadInput(f"--agent: cannot run {self._words[0]}: {error.strerror}") from None
        self._watching = asyncio.create_task(self._watch(self._process))

    async def _watch(self, process: subprocess.Popen[bytes]) -> None:
        self.exit_code = await asyncio.to_thread(process.wait)
        self.context.on_exit(self.role, self.exit_code)
