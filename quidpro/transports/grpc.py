"""A long-lived two-way gRPC stream for each link."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

import grpc

from quidpro.errors import LinkLost
from quidpro.transports.base import Transport, TransportContext
from quidpro.transports.socket_bytes import Carried, SocketWatch
from quidpro.v1.control_pb2 import Introduction
from quidpro.wire import channels
from quidpro.wire.codec import MAX_FRAME_BYTES
from quidpro.wire.mailbox import Payload

SERVICE = "quidpro.v1.LinkService"

Stream = grpc.aio.StreamStreamCall[Any, Any] | channels.Context


class GrpcTransport(Transport):
    """Streams carry bytes, not stubs' messages, so that a frame for many peers is serialised once."""

    def __init__(self, role: str, context: TransportContext) -> None:
        super().__init__(role, context)
        self._server, self._address = channels.listen(context.credentials, MAX_FRAME_BYTES)
        self._channels: list[grpc.aio.Channel] = []
        self._outboxes: dict[str, asyncio.Queue[Payload]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        # The keys of the peers that are yet to call.
        self._callers: dict[str, str] = {}
        self._introduced, self._closing = asyncio.Event(), asyncio.Event()
        self._opened = asyncio.Semaphore(0)
        self._sockets = SocketWatch()

    async def listen(self) -> str:
        handlers: dict[str, Any] = {"Open": grpc.stream_stream_rpc_method_handler(self._accept)}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
        await self._server.start()
        return self._address

    async def connect(self, links: Sequence[Introduction]) -> None:
        self._callers = {link.peer: link.key for link in links if not link.address}
        self._introduced.set()
        timeout_s = self.context.plan.run.timeout_s
        try:
            async with asyncio.timeout(timeout_s):
                await asyncio.gather(*(self._call(link) for link in links if link.address))
                for _ in links:
                    await self._opened.acquire()
        except TimeoutError:
            missing = ", ".join(link.peer for link in links if link.peer not in self._outboxes)
            raise LinkLost(f"no link to role {missing} opened in {timeout_s:g} s") from None

    def send(self, receivers: Sequence[str], payload: Payload) -> Sequence[str]:
        for receiver in receivers:
            self._outboxes[receiver].put_nowait(payload)
        return receivers

    def socket_counts(self) -> dict[tuple[str, str], Carried]:
        counts = {}
        for peer, both_ways in self._sockets.read().items():
            counts[self.role, peer], counts[peer, self.role] = both_ways
        return counts

    async def close(self) -> None:
        self._closing.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(channel.close() for channel in self._channels))
        # With no grace, gRPC would abort the streams and log an error in every peer.
        await self._server.stop(grace=1)

    async def _call(self, link: Introduction) -> None:
        channel = channels.dial(self.context.credentials, link.peer, link.address, MAX_FRAME_BYTES)
        self._channels.append(channel)
        open_link: Any = channel.stream_stream(f"/{SERVICE}/Open")
        call = open_link(metadata=channels.identify(self.role, link.key), wait_for_ready=True)
        await call.initial_metadata()
        if call.done():
            raise LinkLost(f"role {link.peer} refused the link: {await call.details()}")
        await self._sockets.called(link.peer, link.address)
        self._attach(link.peer, call)

    async def _accept(self, _requests: object, context: channels.Context) -> None:
        await self._introduced.wait()
        peer = await channels.admit(context, self._callers)
        del self._callers[peer]
        await context.send_initial_metadata(())
        self._sockets.accepted(peer, context.peer())
        self._attach(peer, context)
        await self._closing.wait()

    def _attach(self, peer: str, stream: Stream) -> None:
        self._outboxes[peer] = asyncio.Queue()
        self._tasks += [asyncio.create_task(task(peer, stream)) for task in (self._read, self._write)]
        self._opened.release()

    async def _read(self, peer: str, stream: Stream) -> None:
        reason = "closed"
        try:
            while isinstance(payload := await stream.read(), bytes):
                self.mailbox.put(peer, payload)
        except (grpc.RpcError, grpc.aio.BaseError) as error:
            reason = f"broke ({error.details() if isinstance(error, grpc.aio.AioRpcError) else error})"
        finally:
            self.mailbox.close(peer, LinkLost(f"the link to role {peer} {reason}"))

    async def _write(self, peer: str, stream: Stream) -> None:
        outbox = self._outboxes[peer]
        # The reader of a broken stream reports it.
        with contextlib.suppress(grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            while True:
                await stream.write(await outbox.get())
