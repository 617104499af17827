"""Frames through an MQTT broker, on the topics `<root>/<sender>/<receiver>` and `<root>/<sender>/all`."""

import asyncio
import math
from collections.abc import Sequence
from typing import NamedTuple

from quidpro.plan import ENV
from quidpro.settings.transport import BrokerAddress
from quidpro.transports.base import Transport, TransportContext
from quidpro.transports.broker_connection import BrokerConnection
from quidpro.transports.seals import SEAL_BYTES, SealedLink, sealed
from quidpro.transports.socket_bytes import Carried
from quidpro.v1.control_pb2 import Introduction
from quidpro.wire.mailbox import Payload

BROKER = "broker"
# The game's frames have connections of their own, so that the kernel counts their bytes apart.
ENV_BROKER = f"{BROKER}:{ENV}"
_EVERYONE = "all"


class _Source(NamedTuple):
    """Who publishes on a topic, and where this role stands among its receivers."""

    sender: str
    place: int = 0
    receivers: int = 1


class MqttTransport(Transport):
    relay = BROKER
    seal_bytes = SEAL_BYTES

    def __init__(self, role: str, context: TransportContext) -> None:
        super().__init__(role, context)
        root = f"{context.plan.run.mqtt.prefix}/{context.attempt[:12]}"
        self._roots = {BROKER: root, ENV_BROKER: f"{root}/{ENV}"}
        # The connection that each link takes.
        self._routes = {
            peer: ENV_BROKER if ENV in (role, peer) else BROKER for peer in context.plan.links[role]
        }
        self._connections = {
            route: BrokerConnection(
                context.access, context.plan.run.timeout_s, self._on_publish, self._on_loss
            )
            for route in dict.fromkeys(self._routes.values())
        }
        self._subscribers = self._subscribers_of(role)
        self._sources: dict[str, _Source] = {}
        self._links: dict[str, SealedLink] = {}

    async def listen(self) -> str:
        role = self.role
        topics = {route: [self._topic(route, "+", role)] for route in self._connections}
        for peer, route in self._routes.items():
            self._sources[self._topic(route, peer, role)] = _Source(peer)
            if role in (subscribers := self._subscribers_of(peer)):
                topics[route].append(topic := self._topic(route, peer, _EVERYONE))
                self._sources[topic] = _Source(peer, subscribers.index(role), len(subscribers))
        await asyncio.gather(
            *(
                connection.open(topics[route], self._topic(route, role, role))
                for route, connection in self._connections.items()
            )
        )
        return ""

    async def connect(self, links: Sequence[Introduction]) -> None:
        self._links = {link.peer: SealedLink(self.role, link.peer, link.key) for link in links}

    def send(self, receivers: Sequence[str], payload: Payload) -> Sequence[str]:
        assert isinstance(payload, bytes)
        if self._is_everyone(receivers):
            self._publish(BROKER, _EVERYONE, receivers, payload)
            return (BROKER,)
        for receiver in receivers:
            self._publish(self._routes[receiver], receiver, (receiver,), payload)
        return (BROKER,) * len(receivers)

    @property
    def encrypted(self) -> bool:
        return BrokerAddress.parse(self.context.access["url"]).tls

    def groups(self, receivers: Sequence[str]) -> Sequence[Sequence[str]]:
        return [receivers] if self._is_everyone(receivers) else super().groups(receivers)

    def header_bytes(self, group: Sequence[str], size: int) -> int:
        topic = self._topic(self._routes[group[0]], self.role, _EVERYONE if len(group) > 1 else group[0])
        header = 2 + len(topic.encode()) + SEAL_BYTES * len(group)
        # A publish begins with its type, and its length at 7 bits to a byte.
        return header + 1 + math.ceil((header + size).bit_length() / 7)

    def pop_seal_bytes(self, sender: str) -> int:
        return self._links[sender].seal_bytes.popleft()

    def socket_counts(self) -> dict[tuple[str, str], Carried]:
        counts = {}
        for route, connection in self._connections.items():
            if both_ways := connection.socket_counts():
                counts[self.role, route], counts[route, self.role] = both_ways
        return counts

    async def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _is_everyone(self, receivers: Sequence[str]) -> bool:
        return bool(receivers) and tuple(receivers) == self._subscribers

    def _subscribers_of(self, sender: str) -> tuple[str, ...]:
        """Those who subscribe to a role's topic for all."""
        peers = self.context.plan.peers(sender)
        return peers if sender != ENV and len(peers) > 1 else ()

    def _topic(self, route: str, sender: str, receiver: str) -> str:
        return f"{self._roots[route]}/{sender}/{receiver}"

    def _publish(self, route: str, addressee: str, receivers: Sequence[str], frame: bytes) -> None:
        links = [self._links[receiver] for receiver in receivers]
        self._connections[route].publish(self._topic(route, self.role, addressee), sealed(links, frame))

    def _on_publish(self, topic: str, publish: bytes) -> None:
        if (source := self._sources.get(topic)) and (link := self._links.get(source.sender)):
            for frame in link.open(publish, source.place, source.receivers):
                self.mailbox.put(source.sender, frame)

    def _on_loss(self, reason: Exception) -> None:
        for peer in self._routes:
            self.mailbox.close(peer, reason)
