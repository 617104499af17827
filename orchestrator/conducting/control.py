"""The control service: it admits a run's workers, and holds a stream to each."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from orchestrator.launchers.base import Venue
from quidpro import channels
from quidpro.addresses import join_address, split_address
from quidpro.ticket import ORCHESTRATOR, WIRE_VERSION, Ticket, version_mismatch
from quidpro.v1 import control_pb2 as pb
from quidpro.v1.control_pb2_grpc import add_ControlServiceServicer_to_server

# How long a dismissed worker has to end its stream.
_HANG_UP_S = 2


@dataclass(eq=False)
class Member:
    """One worker's stream, which lasts for one attempt."""

    worker: str
    hello: pb.Hello
    orders: asyncio.Queue[pb.Order] = field(default_factory=asyncio.Queue)
    # Counted, not timed, so that a pause of the orchestrator itself is held against nobody.
    missed_beats: int = 0

    def order(self, **body: Any) -> None:
        self.orders.put_nowait(pb.Order(**body))


class ControlService:
    def __init__(self, workers: Iterable[str], on_news: Callable[[Member, pb.News | None], None]) -> None:
        """`on_news` hears everything but heartbeats, and None when a worker's stream ends."""
        self.members: dict[str, Member] = {}
        self._keys = {worker: secrets.token_urlsafe() for worker in workers}
        self._on_news = on_news

    async def start(self, venue: Venue) -> dict[str, Ticket]:
        """Begins to listen. Returns each worker's ticket."""
        certificates = {}
        if venue.tls or not venue.on_loopback:
            # Late, since a run on loopback can do without the import.
            from orchestrator.conducting.authority import issue

            certificates = issue([ORCHESTRATOR, *self._keys])
        own = Ticket(
            worker=ORCHESTRATOR,
            control="",
            key="",
            host=venue.host,
            port=venue.port,
            tls=certificates.get(ORCHESTRATOR),
        )
        self._server, address = channels.listen(own, channels.MAX_CONTROL_BYTES)
        add_ControlServiceServicer_to_server(self, self._server)
        await self._server.start()
        control = join_address(venue.known_as or venue.host, split_address(address)[1])
        host = venue.host if venue.on_loopback else None
        return {
            worker: Ticket(worker=worker, control=control, key=key, host=host, tls=certificates.get(worker))
            for worker, key in self._keys.items()
        }

    def dismiss(self, rejoin: bool) -> None:
        for member in self.members.values():
            member.order(dismissal=pb.Dismissal(rejoin=rejoin))
        self.members.clear()

    async def stop(self) -> None:
        await self._server.stop(grace=_HANG_UP_S)

    async def Join(self, _news: object, context: channels.Context) -> None:
        worker = await channels.admit(context, self._keys)
        await context.send_initial_metadata([(channels.ROLE_HEADER, ORCHESTRATOR)])
        first = await context.read()
        if not isinstance(first, pb.News) or first.hello.version != WIRE_VERSION:
            theirs = first.hello.version if isinstance(first, pb.News) else 0
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, version_mismatch(WIRE_VERSION, theirs))
        if worker in self.members:
            await context.abort(grpc.StatusCode.ALREADY_EXISTS, f"role {worker} has already joined")
        member = self.members[worker] = Member(worker, first.hello)
        self._on_news(member, first)
        listening = asyncio.create_task(self._listen(member, context))
        try:
            with contextlib.suppress(grpc.aio.BaseError):
                while True:
                    await context.write(order := await member.orders.get())
                    if order.HasField("dismissal"):
                        # A write that meets a closed stream would hide the dismissal from the worker.
                        await asyncio.wait([listening], timeout=_HANG_UP_S)
                        return
        finally:
            listening.cancel()
            self._part(member)

    async def _listen(self, member: Member, context: channels.Context) -> None:
        with contextlib.suppress(grpc.aio.BaseError, DecodeError):
            while isinstance(news := await context.read(), pb.News):
                member.missed_beats = 0
                if self.members.get(member.worker) is member and not news.HasField("heartbeat"):
                    self._on_news(member, news)
        self._part(member)

    def _part(self, member: Member) -> None:
        if self.members.get(member.worker) is member:
            del self.members[member.worker]
            self._on_news(member, None)
