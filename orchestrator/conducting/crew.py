"""A run's workers as a whole: starting them, hearing them, and finding out which one is at fault."""

import asyncio
import contextlib
import signal
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from orchestrator.conducting.casting import Part
from orchestrator.conducting.control import ControlService, Member
from orchestrator.launchers import find_launcher
from orchestrator.launchers.base import Launch, Launcher, Stage
from quidpro.plan import Plan
from quidpro.ticket import heartbeat_s
from quidpro.v1 import control_pb2 as pb

# One fault sets off many complaints. This is how long they are gathered before the cause is chosen.
_INQUEST_S = 0.2
_EXIT_GRACE_S = 5
_ANSWERS = ("ready", "linked", "report", "saved")


class Evidence(IntEnum):
    """The higher, the nearer to the root of a fault. Only the last would come again in a new attempt."""

    LINK_LOST, SILENT, DISCONNECTED, EXITED, RAISED = range(5)


@dataclass
class Trouble(Exception):
    evidence: Evidence
    cause: str
    # The worker that needs a new process, if one does.
    lost: str | None = None


class Crew:
    """Answers and troubles pile up from one `muster` to the next, so a cancelled wait loses neither."""

    def __init__(
        self, plan: Plan, parts: Mapping[str, Part], logs: Path, notify: Callable[[str], None], stage: Stage
    ) -> None:
        self.parts, self._timeout_s = parts, plan.run.timeout_s
        # Each worker's latest process: its pid, host and, once known, exit code.
        self.processes: dict[str, dict[str, Any]] = {}
        # The optional features of the wire that each worker understands.
        self.features: dict[str, set[str]] = {}
        self._control = ControlService(parts, self._on_news)
        self._launch = Launch(plan, logs, self._on_exit, notify, stage)
        # By kind and worker.
        self._answers: defaultdict[tuple[str, str], deque[Any]] = defaultdict(deque)
        self._troubles: list[Trouble] = []
        self._stirred = asyncio.Event()
        # Until all have joined, workers send no heartbeats, and may come and go.
        self._mustered = False

    async def __aenter__(self) -> "Crew":
        launcher = find_launcher(self._launch.plan.run.launcher)
        async with contextlib.AsyncExitStack() as held:
            self._tickets = await self._control.start(self._launch.stage.venue)
            held.push_async_callback(self._control.stop)
            self._launcher: Launcher = launcher(self._launch)
            held.push_async_callback(self._disband)
            held.callback(asyncio.create_task(self._watch()).cancel)
            self._held = held.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()

    @property
    def lost(self) -> set[str]:
        return {trouble.lost for trouble in self._troubles if trouble.lost}

    async def muster(self) -> None:
        """Ends any earlier attempt, starts the workers that need a process, and waits until all join."""
        absent = [worker for worker in self.parts if worker not in self.processes or worker in self.lost]
        self.processes |= {worker: {} for worker in absent}
        self._mustered = False
        self._control.dismiss(rejoin=True)
        self._answers.clear()
        self._troubles.clear()
        await self._launcher.start([self._tickets[worker] for worker in absent])
        await self._await_all(self._control.members.__contains__, "join", self._launcher.join_timeout_s)
        self._mustered = True

    def order(self, worker: str, **body: Any) -> None:
        if member := self._control.members.get(worker):
            member.order(**body)

    def order_all(self, **body: Any) -> None:
        for member in self._control.members.values():
            member.order(**body)

    async def hear_all(self, kind: str, *, despite_failures: bool = False) -> dict[str, Any]:
        """Every worker's next answer of a kind. Raises `Trouble`, with the likeliest cause of a fault.

        With `despite_failures`, only the loss of a worker ends the wait.
        """

        def has_answered(worker: str) -> bool:
            return bool(self._answers[kind, worker])

        roles = max(len(part.roles) for part in self.parts.values())
        # A worker's own deadlines come first. This one is for a worker that lives and does not answer.
        patience_s: float | None = self._timeout_s * (1 + roles)
        if kind == "report" and roles > 1:
            # Shares of the seeds are not in lock step.
            patience_s = None
        elif kind == "report":
            await self._await(lambda: any(map(has_answered, self.parts)))
        await self._await_all(has_answered, f"send its {kind.title()}", patience_s, despite_failures)
        return {worker: self._answers[kind, worker].popleft() for worker in self.parts}

    def refuse(self, worker: str, what: str) -> Trouble:
        """Gives up on a worker that broke the wire protocol."""
        return self._lose(worker, Evidence.RAISED, f"sent {what}")

    async def _await_all(
        self, has: Callable[[str], bool], task: str, patience_s: float | None, despite_failures: bool = False
    ) -> None:
        try:
            async with asyncio.timeout(patience_s):
                await self._await(lambda: all(map(has, self.parts)), despite_failures)
        except TimeoutError:
            if late := [worker for worker in self.parts if not has(worker)]:
                for worker in late:
                    self._lose(worker, Evidence.SILENT, f"did not {task} in {patience_s:g} s")
                raise await self._inquest() from None

    async def _await(self, condition: Callable[[], bool], despite_failures: bool = False) -> None:
        while not condition():
            if self.lost if despite_failures else self._troubles:
                raise await self._inquest()
            self._stirred.clear()
            await self._stirred.wait()

    async def _inquest(self) -> Trouble:
        await asyncio.sleep(_INQUEST_S)
        if all(trouble.evidence is Evidence.LINK_LOST for trouble in self._troubles):
            # A round's deadline may pass just before that of the frozen worker which it waits for.
            self._lose_silent(self._timeout_s / 2)
        return max(self._troubles, key=lambda trouble: trouble.evidence)

    async def _disband(self) -> None:
        all_listening = not self.lost and len(self._control.members) == len(self.parts)
        self._control.dismiss(rejoin=False)
        await self._launcher.close(min(_EXIT_GRACE_S, self._timeout_s) if all_listening else 0)

    def _on_news(self, member: Member, news: pb.News | None) -> None:
        worker = member.worker
        if news is None:
            if self._mustered:
                self._lose(worker, Evidence.DISCONNECTED, "lost its connection to the orchestrator")
        elif news.HasField("failure"):
            failure = news.failure
            evidence = Evidence.LINK_LOST if failure.recoverable else Evidence.RAISED
            self._troubles.append(Trouble(evidence, f"{failure.cause}\n\n{failure.traceback}".strip()))
        elif (kind := news.WhichOneof("body")) == "hello":
            self.processes[worker] = {"pid": news.hello.pid, "host": news.hello.host}
            self.features[worker] = set(news.hello.features)
        elif kind in _ANSWERS:
            self._answers[kind, worker].append(getattr(news, kind))
        else:
            self.refuse(worker, "News with no body that this release knows")
        self._stirred.set()

    def _on_exit(self, worker: str, code: int) -> None:
        self.processes[worker]["exit_code"] = code
        names = {-number: f"was killed by {number.name}" for number in signal.Signals}
        how = names.get(code, f"exited with code {code}")
        self._lose(worker, Evidence.EXITED, f"{how} (its output is in {self._launch.logs / worker}.log)")

    def _lose(self, worker: str, evidence: Evidence, what: str) -> Trouble:
        self._troubles.append(trouble := Trouble(evidence, f"role {worker} {what}", worker))
        self._stirred.set()
        return trouble

    def _lose_silent(self, seconds: float) -> None:
        for worker, member in self._control.members.items():
            if member.missed_beats * heartbeat_s(self._timeout_s) > seconds:
                self._lose(worker, Evidence.SILENT, f"fell silent (timeout_s={self._timeout_s:g})")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(heartbeat_s(self._timeout_s))
            if self._mustered:
                # Judged before the count goes up, since a silence begins up to a beat after the last one.
                self._lose_silent(self._timeout_s)
                for member in self._control.members.values():
                    member.missed_beats += 1
