"""The orchestrator's gRPC server: it authenticates a run's workers, and keeps a stream to each."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from orchestrator.launchers.base import Endpoint
from quidpro.addresses import join_address, split_address
from quidpro.v1 import control_pb2 as pb
from quidpro.v1.control_pb2_grpc import add_ControlServiceServicer_to_server
from quidpro.wire import channels
from quidpro.wire.credentials import ORCHESTRATOR, WIRE_VERSION, Credentials, version_mismatch

# How long a dismissed worker has to end its stream.
_CLOSE_S = 2


@dataclass(eq=False)
class WorkerStream:
    """One worker's stream, which lasts for one attempt."""

    worker: str
    orders: asyncio.Queue[pb.Order] = field(default_factory=asyncio.Queue)
    # Counted, not timed, so that a pause of the orchestrator itself makes no worker look silent.
    missed_beats: int = 0
    heartbeats: int = 0

    def send(self, **body: Any) -> None:
        self.orders.put_nowait(pb.Order(**body))


class ControlServer:
    def __init__(
        self, workers: Iterable[str], on_news: Callable[[WorkerStream, pb.News | None], None]
    ) -> None:
        """`on_news` gets everything but heartbeats, and None when a worker's stream ends."""
        self.streams: dict[str, WorkerStream] = {}
        self._keys = {worker: secrets.token_urlsafe() for worker in workers}
        self._on_news = on_news

    async def start(self, endpoint: Endpoint) -> dict[str, Credentials]:
        """Begins to listen. Returns each worker's credentials."""
        certificates = {}
        if endpoint.tls or not endpoint.on_loopback:
            # Late, since a run on loopback can do without the import.
            from quidpro.wire.certificates import issue

            certificates = issue([ORCHESTRATOR, *self._keys])
        own = Credentials(
            worker=ORCHESTRATOR,
            control="",
            key="",
            host=endpoint.host,
            port=endpoint.port,
            tls=certificates.get(ORCHESTRATOR),
        )
        self._server, address = channels.listen(own, channels.MAX_CONTROL_BYTES)
        add_ControlServiceServicer_to_server(self, self._server)
        await self._server.start()
        control = join_address(endpoint.known_as or endpoint.host, split_address(address)[1])
        host = endpoint.host if endpoint.on_loopback else None
        return {
            worker: Credentials(
                worker=worker, control=control, key=key, host=host, tls=certificates.get(worker)
            )
            for worker, key in self._keys.items()
        }

    def dismiss(self, rejoin: bool) -> None:
        for stream in self.streams.values():
            stream.send(dismissal=pb.Dismissal(rejoin=rejoin))
        self.streams.clear()

    async def stop(self) -> None:
        await self._server.stop(grace=_CLOSE_S)

    async def Join(self, _news: object, context: channels.Context) -> None:
        worker = await channels.admit(context, self._keys)
        await context.send_initial_metadata([(channels.ROLE_HEADER, ORCHESTRATOR)])
        first = await context.read()
        if not isinstance(first, pb.News) or first.hello.version != WIRE_VERSION:
            theirs = first.hello.version if isinstance(first, pb.News) else 0
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, version_mismatch(WIRE_VERSION, theirs))
        if worker in self.streams:
            await context.abort(grpc.StatusCode.ALREADY_EXISTS, f"role {worker} has already joined")
        stream = self.streams[worker] = WorkerStream(worker)
        self._on_news(stream, first)
        listening = asyncio.create_task(self._listen(stream, context))
        try:
            with contextlib.suppress(grpc.aio.BaseError):
                while True:
                    await context.write(order := await stream.orders.get())
                    if order.HasField("dismissal"):
                        # A write that meets a closed stream would hide the dismissal from the worker.
                        await asyncio.wait([listening], timeout=_CLOSE_S)
                        return
        finally:
            listening.cancel()
            self._disconnect(stream)

    async def _listen(self, stream: WorkerStream, context: channels.Context) -> None:
        with contextlib.suppress(grpc.aio.BaseError, DecodeError):
            while isinstance(news := await context.read(), pb.News):
                stream.missed_beats = 0
                if news.HasField("heartbeat"):
                    stream.heartbeats += 1
                elif self.streams.get(stream.worker) is stream:
                    self._on_news(stream, news)
        self._disconnect(stream)

    def _disconnect(self, stream: WorkerStream) -> None:
        if self.streams.get(stream.worker) is stream:
            del self.streams[stream.worker]
            self._on_news(stream, None)
