"""A worker's side of the control stream."""

import asyncio
import contextlib
import faulthandler
import logging
import os
import socket
import traceback
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import grpc
import safetensors.numpy
import threadpoolctl
import uvloop

from orchestrator.worker.deadlines import RoleFailed
from orchestrator.worker.role_host import RoleHost
from quidpro.arrays import State
from quidpro.errors import BadFrame, LinkLost, RunFailed
from quidpro.v1 import control_pb2 as pb
from quidpro.v1.control_pb2_grpc import ControlServiceStub
from quidpro.wire import channels
from quidpro.wire.credentials import CUT_OFF, FEATURES, ORCHESTRATOR, WIRE_VERSION, Credentials

log = logging.getLogger("quidpro")
_STANDARD_ERROR = 2
# How a broken connection shows, depending on whether a read or a write meets it first.
_BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL)
# The longest that the roles are held up for a heartbeat to leave.
_FLUSH_S = 0.1


def run_worker(credentials: Credentials) -> int:
    """Takes part in a run until it is over. Returns the exit code."""
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s {credentials.worker}: %(message)s")
    # A woken thread then waits its turn, and finds several frames at once: a quarter less CPU for each.
    with contextlib.suppress(AttributeError, OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    return uvloop.run(_stay_joined(credentials))


async def _stay_joined(credentials: Credentials) -> int:
    joined = False
    try:
        while await (attempt := ControlClient(credentials)).follow_orders():
            joined = True
            log.info("joining again")
    except grpc.aio.AioRpcError as error:
        joined |= attempt.admitted
        log.error(
            "%s the run at %s: %s", "left" if joined else "cannot join", credentials.control, error.details()
        )
        return CUT_OFF if joined and error.code() in _BROKEN else 1
    log.info("dismissed")
    return 0


class ControlClient:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self.admitted = False
        # None ends the stream.
        self._news: asyncio.Queue[pb.News | None] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._host: RoleHost | None = None
        # The state after each epoch that the orchestrator may yet ask for.
        self._snapshots: dict[int, State] = {}
        self._until = 0
        self._advanced = asyncio.Event()

    async def follow_orders(self) -> bool:
        """Returns whether the worker is to join again."""
        credentials = self._credentials
        async with channels.dial(
            credentials, ORCHESTRATOR, credentials.control, channels.MAX_CONTROL_BYTES
        ) as channel:
            identity = channels.identify(credentials.worker, credentials.key)
            # The orchestrator listens before it issues credentials. Waiting would hide a failed handshake.
            orders = ControlServiceStub(channel).Join(self._outgoing(), metadata=identity)
            try:
                # A Hello that crossed a refusal would turn its reason into an internal error.
                if (await orders.initial_metadata()).get(channels.ROLE_HEADER):
                    self._send(hello=_hello())
                async for order in orders:
                    self.admitted = True
                    if order.HasField("dismissal"):
                        # Reading on would show a heartbeat that crossed the stream's end as an error.
                        orders.cancel()
                        return bool(order.dismissal.rejoin)
                    try:
                        self._handle(order)
                    except Exception as error:
                        # The order will get no answer, so the orchestrator must not wait for this worker.
                        self._report(error)
                        self._news.put_nowait(None)
            finally:
                faulthandler.cancel_dump_traceback_later()
                for task in self._tasks:
                    task.cancel()
                if self._host:
                    await self._host.close()
        return True

    def _handle(self, order: pb.Order) -> None:
        match order.WhichOneof("body"):
            case "assignment":
                self._host = RoleHost(order.assignment, self._credentials)
                self._finished = order.assignment.epoch
                timeout_s = self._host.plan.run.timeout_s
                self._start(self._host.heartbeat.run(self._host.beat_s, lambda: self._beat(timeout_s)))
                self._start(self._set_up(self._host))
            case "introductions" if self._host:
                self._start(self._train(self._host, order.introductions))
            case "advance":
                settled, self._until = order.advance.settled, order.advance.until
                self._snapshots = {
                    epoch: state for epoch, state in self._snapshots.items() if epoch >= settled
                }
                self._advanced.set()
            case "save" if self._host:
                state = safetensors.numpy.save(self._snapshots[order.save.epoch])
                socket_bytes = self._host.socket_bytes()
                self._send(saved=pb.Saved(epoch=order.save.epoch, state=state, socket_bytes=socket_bytes))

    async def _outgoing(self) -> AsyncIterator[pb.News]:
        while news := await self._news.get():
            yield news
            self._news.task_done()

    def _send(self, **body: Any) -> None:
        self._news.put_nowait(pb.News(**body))

    def _start(self, job: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(job)
        task.add_done_callback(self._report_if_failed)
        self._tasks.append(task)

    def _report_if_failed(self, task: asyncio.Task[None]) -> None:
        # A plugin may raise CancelledError. After a true cancellation, nothing is reported.
        try:
            task.result()
        except (Exception, asyncio.CancelledError) as error:
            if not task.cancelling():
                self._report(error)

    def _report(self, error: BaseException) -> None:
        place = f"role {self._credentials.worker}"
        if isinstance(error, RoleFailed) and error.__cause__:
            place, error = str(error), error.__cause__
        if isinstance(error, LinkLost | BadFrame | RunFailed):
            failure = pb.Failure(cause=f"{place}: {error}", recoverable=isinstance(error, LinkLost))
        else:
            cause = f"{place}: {type(error).__name__}: {error}"
            failure = pb.Failure(cause=cause, traceback="".join(traceback.format_exception(error)))
        log.error("%s", f"{failure.cause}\n{failure.traceback}".strip())
        self._send(failure=failure)

    async def _beat(self, timeout_s: float) -> None:
        # Unless another beat follows, this writes to the log where a role hangs.
        faulthandler.dump_traceback_later(timeout_s, file=_STANDARD_ERROR)
        self._send(heartbeat=pb.Heartbeat())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_S):
                await self._news.join()

    async def _set_up(self, host: RoleHost) -> None:
        self._send(ready=pb.Ready(address=await host.set_up()))

    async def _train(self, host: RoleHost, introductions: pb.Introductions) -> None:
        await host.connect(introductions.links)
        self._send(linked=pb.Linked())
        log.info("linked; playing epochs %d to %d", self._finished + 1, host.plan.run.epochs)
        for epoch in range(self._finished + 1, host.plan.run.epochs + 1):
            while epoch > self._until:
                self._advanced.clear()
                await self._advanced.wait()
            report = await host.play(epoch)
            self._snapshots[epoch] = host.snapshot()
            self._send(report=report)


def _hello() -> pb.Hello:
    blas = [
        " ".join(filter(None, map(library.get, ("internal_api", "version", "architecture"))))
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    ]
    return pb.Hello(
        version=WIRE_VERSION, pid=os.getpid(), host=socket.gethostname(), features=FEATURES, blas=blas
    )
