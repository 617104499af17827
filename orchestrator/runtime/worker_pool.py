"""A run's workers: starting them, receiving their replies, and finding which one is at fault."""

import asyncio
import contextlib
import functools
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from orchestrator.launchers.base import LaunchContext, Launcher, describe_exit
from orchestrator.runtime.control_server import ControlServer, WorkerStream
from orchestrator.runtime.placement import Shard
from orchestrator.runtime.watchers.metrics_page import MetricsPage
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.credentials import heartbeat_s

# One fault causes many failure reports. This is how long they are gathered before the cause is chosen.
_GATHER_FAILURES_S = 0.2
_EXIT_GRACE_S = 5
_REPLIES = ("ready", "linked", "report", "saved")


class Symptom(IntEnum):
    """A higher one is nearer to the root cause. Only `RAISED` would recur in a new attempt."""

    LINK_LOST, LATE, SILENT, DISCONNECTED, EXITED, RAISED = range(6)


@dataclass
class WorkerFailure(Exception):
    symptom: Symptom
    cause: str
    # The worker that needs a new process, if one does.
    lost: str | None = None
    # The worker that sent it as a Failure, if one did.
    reporter: str | None = None


class WorkerPool:
    """Replies and failures are queued from one `start` to the next, so a cancelled wait loses neither."""

    def __init__(
        self,
        launcher: Launcher,
        shards: Mapping[str, Shard],
        logs: Path,
        notify: Callable[[str], None],
        page: MetricsPage,
    ) -> None:
        self._launcher, self.shards, self._timeout_s = launcher, shards, launcher.plan.run.timeout_s
        self._beat_s = heartbeat_s(self._timeout_s, len(launcher.plan.links))
        # Each worker's latest process: its pid, host and, once known, exit code.
        self.processes: dict[str, dict[str, Any]] = {}
        # The optional features of the wire that each worker understands.
        self.features: dict[str, set[str]] = {}
        # The BLAS libraries that each worker has loaded.
        self.blas: dict[str, list[str]] = {}
        self._control = ControlServer(shards, self._on_news)
        await_last_scrape = functools.partial(page.await_last_scrape, notify)
        self._context = LaunchContext(logs, self._on_exit, notify, page.serve, await_last_scrape)
        # By kind and worker.
        self._replies: defaultdict[tuple[str, str], deque[Any]] = defaultdict(deque)
        self.failures: list[WorkerFailure] = []
        self._changed = asyncio.Event()
        # The workers with news that no wait has looked at yet.
        self._heard_from: set[str] = set()
        # Until all have joined, workers send no heartbeats, and may come and go.
        self._all_joined = False

    async def __aenter__(self) -> WorkerPool:
        async with contextlib.AsyncExitStack() as stack:
            self._credentials = await self._control.start(self._launcher.endpoint)
            stack.push_async_callback(self._control.stop)
            self._launcher.open(self._context)
            stack.push_async_callback(self._stop_workers)
            stack.callback(asyncio.create_task(self._check_heartbeats()).cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def tls(self) -> bool:
        """Whether the workers have certificates, which they then use on every gRPC connection."""
        return all(credentials.tls for credentials in self._credentials.values())

    @property
    def lost(self) -> set[str]:
        return {failure.lost for failure in self.failures if failure.lost}

    def heartbeats(self, worker: str) -> int:
        """How many a worker has sent in this attempt, or 0 if its stream has ended."""
        return stream.heartbeats if (stream := self._control.streams.get(worker)) else 0

    async def start(self) -> None:
        """Ends any earlier attempt, starts the workers that need a process, and waits until all join."""
        absent = [worker for worker in self.shards if worker not in self.processes or worker in self.lost]
        self.processes |= {worker: {} for worker in absent}
        self._all_joined = False
        self._control.dismiss(rejoin=True)
        self._replies.clear()
        self.failures.clear()
        await self._launcher.start([self._credentials[worker] for worker in absent])
        await self._await_all(self._control.streams.__contains__, "join", self._launcher.join_timeout_s)
        self._all_joined = True

    def send(self, worker: str, **body: Any) -> None:
        if stream := self._control.streams.get(worker):
            stream.send(**body)

    def broadcast(self, **body: Any) -> None:
        for stream in self._control.streams.values():
            stream.send(**body)

    async def receive_all(self, kind: str, *, despite_failures: bool = False) -> dict[str, Any]:
        """Every worker's next reply of a kind. Raises `WorkerFailure`, with the likeliest cause of a fault.

        With `despite_failures`, only the loss of a worker ends the wait.
        """

        def has_replied(worker: str) -> bool:
            return bool(self._replies[kind, worker])

        roles = max(len(shard.roles) for shard in self.shards.values())
        # A worker's own deadlines come first. This one is for a worker that lives and does not answer.
        timeout_s: float | None = self._timeout_s * (1 + roles)
        if kind == "report" and roles > 1:
            # Shares of the seeds are not in lock step.
            timeout_s = None
        elif kind == "report":
            await self._await(lambda: any(map(has_replied, self.shards)))
        await self._await_all(has_replied, f"send its {kind.title()}", timeout_s, despite_failures)
        return {worker: self._replies[kind, worker].popleft() for worker in self.shards}

    def refuse(self, worker: str, what: str) -> WorkerFailure:
        """Gives up on a worker that broke the wire protocol."""
        return self._mark_lost(worker, Symptom.RAISED, f"sent {what}")

    async def _await_all(
        self, has: Callable[[str], bool], task: str, timeout_s: float | None, despite_failures: bool = False
    ) -> None:
        """The time-out begins anew whenever another worker is done, as hundreds may take turns on a core."""
        pending = {worker for worker in self.shards if not has(worker)}

        def count_pending() -> int:
            while self._heard_from:
                if has(worker := self._heard_from.pop()):
                    pending.discard(worker)
                else:
                    # A worker that has joined may leave again.
                    pending.add(worker)
            return len(pending)

        try:
            while waiting := count_pending():
                async with asyncio.timeout(timeout_s):
                    await self._await(lambda: count_pending() < waiting, despite_failures)
        except TimeoutError:
            if late := [worker for worker in self.shards if not has(worker)]:
                for worker in late:
                    self._mark_lost(worker, Symptom.LATE, f"did not {task} in {timeout_s:g} s")
                raise await self._root_cause() from None

    async def _await(self, condition: Callable[[], bool], despite_failures: bool = False) -> None:
        while not condition():
            if self.lost if despite_failures else self.failures:
                raise await self._root_cause()
            self._changed.clear()
            await self._changed.wait()

    async def _root_cause(self) -> WorkerFailure:
        await asyncio.sleep(_GATHER_FAILURES_S)
        if all(failure.symptom is Symptom.LINK_LOST for failure in self.failures):
            # A round's deadline may pass just before that of the frozen worker which it waits for.
            self._mark_silent_lost(self._timeout_s / 2)
        return max(self.failures, key=lambda failure: failure.symptom)

    async def _stop_workers(self) -> None:
        all_listening = not self.lost and len(self._control.streams) == len(self.shards)
        self._control.dismiss(rejoin=False)
        await self._launcher.close(min(_EXIT_GRACE_S, self._timeout_s) if all_listening else 0)

    def _on_news(self, stream: WorkerStream, news: pb.News | None) -> None:
        self._heard_from.add(worker := stream.worker)
        if news is None:
            if self._all_joined:
                self._mark_lost(worker, Symptom.DISCONNECTED, "lost its connection to the orchestrator")
        elif news.HasField("failure"):
            failure = news.failure
            symptom = Symptom.LINK_LOST if failure.recoverable else Symptom.RAISED
            cause = f"{failure.cause}\n\n{failure.traceback}".strip()
            self.failures.append(WorkerFailure(symptom, cause, reporter=worker))
        elif (kind := news.WhichOneof("body")) == "hello":
            self.processes[worker] = {"pid": news.hello.pid, "host": news.hello.host}
            self.features[worker] = set(news.hello.features)
            self.blas[worker] = list(news.hello.blas)
        elif kind in _REPLIES:
            self._replies[kind, worker].append(getattr(news, kind))
        else:
            self.refuse(worker, "News with no body that this release knows")
        self._changed.set()

    def _on_exit(self, worker: str, code: int) -> None:
        self.processes[worker]["exit_code"] = code
        log = self._context.log_of(worker)
        self._mark_lost(worker, Symptom.EXITED, f"{describe_exit(code)} (its output is in {log})")

    def _mark_lost(self, worker: str, symptom: Symptom, what: str) -> WorkerFailure:
        self.failures.append(failure := WorkerFailure(symptom, f"role {worker} {what}", worker))
        self._changed.set()
        return failure

    def _mark_silent_lost(self, seconds: float) -> None:
        for worker, stream in self._control.streams.items():
            if stream.missed_beats * self._beat_s > seconds:
                self._mark_lost(worker, Symptom.SILENT, f"fell silent (timeout_s={self._timeout_s:g})")

    async def _check_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(self._beat_s)
            if self._all_joined:
                # Checked before counting, since a silence may begin up to one beat after the last.
                self._mark_silent_lost(self._timeout_s)
                for stream in self._control.streams.values():
                    stream.missed_beats += 1
