"""A run's workers as a whole: starting them, hearing them, and finding out which one is at fault."""

import asyncio
import signal
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from orchestrator.control import ControlService, Member
from orchestrator.launchers import LAUNCHERS
from orchestrator.launchers.base import Launch, Launcher
from quidpro.catalogue import locate
from quidpro.plan import Plan
from quidpro.ticket import heartbeat_s
from quidpro.v1 import control_pb2 as pb

# One fault sets off many complaints. This is how long they are gathered before the cause is chosen.
_INQUEST_S = 0.2
_EXIT_GRACE_S = 5


class Evidence(IntEnum):
    """The higher, the nearer to the root of a fault."""

    LINK_LOST, SILENT, DISCONNECTED, EXITED, RAISED = range(5)


@dataclass
class Trouble(Exception):
    evidence: Evidence
    cause: str
    # The workers that need a new process.
    lost: frozenset[str] = frozenset()


class Crew:
    def __init__(
        self, plan: Plan, workers: Collection[str], logs: Path, notify: Callable[[str], None]
    ) -> None:
        self._workers, self._timeout_s = workers, plan.run.timeout_s
        self._events: asyncio.Queue[tuple[str, pb.News] | Trouble] = asyncio.Queue()
        self._control = ControlService(workers, self._on_news)
        self._launch = Launch(plan, logs, self._on_exit, notify)
        # Each worker's latest process: its pid, host and, once known, exit code.
        self.processes: dict[str, dict[str, Any]] = {}
        self._assigned = False

    async def __aenter__(self) -> "Crew":
        launcher = locate("launcher", self._launch.plan.run.launcher, LAUNCHERS)
        self._tickets = await self._control.start()
        self._launcher: Launcher = launcher(self._launch)
        self._watchdog = asyncio.create_task(self._watch())
        self._absent = frozenset(self._workers)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watchdog.cancel()
        all_listening = not self._absent and len(self._control.members) == len(self._workers)
        self._control.dismiss(rejoin=False)
        await self._launcher.close(_EXIT_GRACE_S if all_listening else 0)
        await self._control.stop()

    async def muster(self) -> None:
        """Starts the workers that have no process, and waits until all have joined."""
        await self._launcher.start(
            [self._tickets[worker] for worker in self._workers if worker in self._absent]
        )
        self._absent = frozenset()
        try:
            async with asyncio.timeout(self._launcher.join_timeout_s):
                await self.hear_all("hello")
        except TimeoutError:
            self._absent = frozenset(self._workers) - self._control.members.keys()
            cause = (
                f"role {', '.join(sorted(self._absent))} did not join in {self._launcher.join_timeout_s:g} s"
            )
            raise Trouble(Evidence.SILENT, cause, self._absent) from None
        self._assigned = True

    def regroup(self) -> None:
        """Ends the attempt. The workers that are left will join again."""
        self._assigned = False
        self._control.dismiss(rejoin=True)
        self._drain()

    def order(self, worker: str, **body: Any) -> None:
        if member := self._control.members.get(worker):
            member.order(**body)

    def order_all(self, **body: Any) -> None:
        for member in self._control.members.values():
            member.order(**body)

    async def hear(self) -> tuple[str, pb.News]:
        """The next news from any worker. Raises `Trouble`, with the likeliest cause of a fault."""
        event = await self._events.get()
        if not isinstance(event, Trouble):
            return event
        await asyncio.sleep(_INQUEST_S)
        # A round's deadline may pass just before that of the frozen worker which it waits for.
        suspects = self._silent(self._timeout_s / 2)
        troubles = [event, *self._drain(), *suspects]
        root = max(troubles, key=lambda trouble: trouble.evidence)
        self._absent = self._absent.union(*(trouble.lost for trouble in troubles))
        raise Trouble(root.evidence, root.cause, self._absent)

    async def hear_all(self, body: str) -> dict[str, Any]:
        """News of one kind from every worker."""
        heard: dict[str, Any] = {}
        while len(heard) < len(self._workers):
            worker, news = await self.hear()
            if news.HasField(body):
                heard[worker] = getattr(news, body)
        return heard

    def _drain(self) -> list[Trouble]:
        events = [self._events.get_nowait() for _ in range(self._events.qsize())]
        troubles = [event for event in events if isinstance(event, Trouble)]
        self._absent = self._absent.union(*(trouble.lost for trouble in troubles))
        return troubles

    def _on_news(self, member: Member, news: pb.News | None) -> None:
        worker = member.worker
        if news is None:
            if worker not in self._absent:
                self._lose(worker, Evidence.DISCONNECTED, "lost its connection to the orchestrator")
        elif news.HasField("failure"):
            failure = news.failure
            evidence = Evidence.LINK_LOST if failure.recoverable else Evidence.RAISED
            self._events.put_nowait(Trouble(evidence, f"{failure.cause}\n\n{failure.traceback}".strip()))
        else:
            if news.HasField("hello"):
                self.processes[worker] = {"pid": news.hello.pid, "host": news.hello.host}
            self._events.put_nowait((worker, news))

    def _on_exit(self, worker: str, code: int) -> None:
        self.processes.setdefault(worker, {})["exit_code"] = code
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        self._lose(worker, Evidence.EXITED, f"{how} (its output is in {self._launch.logs / worker}.log)")

    def _lose(self, worker: str, evidence: Evidence, what: str) -> None:
        self._events.put_nowait(Trouble(evidence, f"role {worker} {what}", frozenset([worker])))

    def _silent(self, seconds: float) -> list[Trouble]:
        beat_s = heartbeat_s(self._timeout_s)
        return [
            Trouble(
                Evidence.SILENT,
                f"role {worker} fell silent (timeout_s={self._timeout_s:g})",
                frozenset([worker]),
            )
            for worker, member in self._control.members.items()
            if member.missed_beats * beat_s > seconds
        ]

    async def _watch(self) -> None:
        beat_s = heartbeat_s(self._timeout_s)
        while True:
            await asyncio.sleep(beat_s)
            if self._assigned:
                # A worker's silence began up to a beat after its last one.
                for trouble in self._silent(self._timeout_s):
                    self._events.put_nowait(trouble)
                for member in self._control.members.values():
                    member.missed_beats += 1
