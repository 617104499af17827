"""What every transport offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from quidpro.plan import Plan
from quidpro.transports.socket_bytes import Carried
from quidpro.v1.control_pb2 import Introduction
from quidpro.wire.credentials import Credentials
from quidpro.wire.heartbeat import Heartbeat
from quidpro.wire.mailbox import Mailbox, Payload

# gRPC puts 5 bytes before a message, and HTTP/2 puts 9 before each 16 KiB of it.
_GRPC_HEADER_BYTES, _DATA_HEADER_BYTES, _DATA_BYTES = 5, 9, 2**14
# A frame also carries two WINDOW_UPDATEs for the last one that came the other way.
_FLOW_CONTROL_BYTES = 2 * 13


@dataclass(frozen=True)
class TransportContext:
    """What the transports of one worker share during one attempt."""

    plan: Plan
    credentials: Credentials
    attempt: str
    access: Mapping[str, str] = field(default_factory=dict, repr=False)
    mailboxes: dict[str, Mailbox] = field(default_factory=dict)
    heartbeat: Heartbeat = field(default_factory=Heartbeat)


class Transport(ABC):
    """One role's end of its links. It keeps each link in order, and fills the role's mailbox."""

    # Whether payloads are bytes. Otherwise they are the frames themselves.
    serialises: ClassVar[bool] = True
    # The name in traffic.csv of a broker that all frames pass through.
    relay: ClassVar[str | None] = None
    # What it adds to a frame for each receiver, to prove the sender through that broker.
    seal_bytes: ClassVar[int] = 0

    def __init__(self, role: str, context: TransportContext) -> None:
        self.role, self.context = role, context
        self.mailbox = context.mailboxes[role] = Mailbox()

    async def listen(self) -> str:
        """Gets ready to receive. Returns the address that peers must call, if there is one."""
        return ""

    async def connect(self, links: Sequence[Introduction]) -> None:  # noqa: B027
        """Opens the links, once every role is listening."""

    @abstractmethod
    def send(self, receivers: Sequence[str], payload: Payload) -> Sequence[str]:
        """Queues a payload for each receiver. Returns the first hop of every frame that this took."""

    @property
    def encrypted(self) -> bool:
        return self.context.credentials.tls is not None

    def groups(self, receivers: Sequence[str]) -> Sequence[Sequence[str]]:
        """The receivers of each copy of a payload that `send` writes."""
        return [(receiver,) for receiver in receivers]

    def header_bytes(self, group: Sequence[str], size: int) -> int:
        """What is written beside a frame of that size, for one group. By default it is what gRPC writes."""
        parts = math.ceil((_GRPC_HEADER_BYTES + size) / _DATA_BYTES)
        return _GRPC_HEADER_BYTES + _DATA_HEADER_BYTES * parts + _FLOW_CONTROL_BYTES

    def pop_seal_bytes(self, sender: str) -> int:
        """The bytes of the seals that came with a sender's next frame. Called once for each frame."""
        return 0

    def socket_counts(self) -> dict[tuple[str, str], Carried]:
        """What the kernel has carried on this role's connections, by sender and receiver."""
        return {}

    async def close(self) -> None:  # noqa: B027
        pass
