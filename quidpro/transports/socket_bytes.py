"""Asks the kernel what has crossed this process's TCP connections. Only Linux tells."""

import asyncio
import contextlib
import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from quidpro.addresses import split_address

# Of `struct tcp_info`: bytes_received, segs_out, segs_in, bytes_sent and bytes_retrans, since Linux 4.19.
_TCP_INFO = struct.Struct("=128xQII56xQQ")

# A connection's other end: its IP address and port.
Remote = tuple[str, int]


class Carried(NamedTuple):
    """What has gone one way on a connection."""

    # TLS included. Bytes that were sent twice count once.
    bytes: int
    # All of them, even those that only acknowledge.
    segments: int


class SocketCounts(NamedTuple):
    sent: Carried
    received: Carried


def read_counts(connection: socket.socket) -> SocketCounts | None:
    """None where the kernel does not tell, or no longer, as the socket is closed."""
    if sys.platform != "linux":
        return None
    try:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        received, segments_out, segments_in, sent, sent_again = _TCP_INFO.unpack(info)
    except OSError, struct.error:
        return None
    return SocketCounts(Carried(sent - sent_again, segments_out), Carried(received, segments_in))


class SocketWatch:
    """Follows the connections of a library that hides its sockets, as gRPC does, by their other ends."""

    def __init__(self) -> None:
        self._peers: dict[Remote, str] = {}
        self._counts: dict[str, SocketCounts] = {}

    async def called(self, peer: str, address: str) -> None:
        """This process has connected to a peer at `host:port`."""
        for *_, remote in await asyncio.get_running_loop().getaddrinfo(
            *split_address(address), type=socket.SOCK_STREAM
        ):
            self._peers[_remote(*remote[:2])] = peer

    def accepted(self, peer: str, uri: str) -> None:
        """A peer has connected from `ipv4:host:port` or `ipv6:[host]:port`."""
        self._peers[_remote(*split_address(unquote(uri).partition(":")[2]))] = peer

    def read(self) -> dict[str, SocketCounts]:
        """By peer. A connection that has closed keeps its last reading."""
        for connection in _own_sockets():
            with contextlib.suppress(OSError):
                peer = self._peers.get(_remote(*connection.getpeername()[:2]))
                if peer is not None and (counts := read_counts(connection)):
                    self._counts[peer] = counts
        return self._counts


def _own_sockets() -> Iterator[socket.socket]:
    """A short-lived copy of each internet socket of this process."""
    for entry in Path("/proc/self/fd").glob("*"):
        try:
            if not str(entry.readlink()).startswith("socket:"):
                continue
            copy = socket.socket(fileno=os.dup(int(entry.name)))
        except OSError:
            # Another thread has closed it.
            continue
        with copy:
            if copy.family in (socket.AF_INET, socket.AF_INET6):
                yield copy


def _remote(host: object, port: object) -> Remote:
    # gRPC's sockets speak both versions of IP, and show 127.0.0.1 as ::ffff:127.0.0.1.
    address = ipaddress.ip_address(str(host).partition("%")[0])
    return str(getattr(address, "ipv4_mapped", None) or address), int(str(port))
