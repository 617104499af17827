"""gRPC channels and servers, each option with its reason."""

import hmac
from typing import Any

import grpc

from quidpro.ticket import Ticket

ROLE_HEADER = "quidpro-role"
KEY_HEADER = "quidpro-key"
# Protobuf's own limit. Checkpoints travel whole on the control stream.
MAX_CONTROL_BYTES = 2**31 - 1

Context = grpc.aio.ServicerContext[Any, Any]


def _options(max_bytes: int) -> list[tuple[str, int]]:
    return [
        # Otherwise two servers can silently share a port, even one that the kernel chose.
        ("grpc.so_reuseport", 0),
        # Otherwise `http_proxy` captures connections, even to loopback.
        ("grpc.enable_http_proxy", 0),
        # A stream that breaks cannot be replayed, so keep no copies of its frames.
        ("grpc.enable_retries", 0),
        # Bandwidth probes would add pings to the bytes that are measured.
        ("grpc.http2.bdp_probe", 0),
        # Without probes the flow-control window never grows, so it starts large.
        ("grpc.http2.lookahead_bytes", 4 * 2**20),
        # A worker may start before the orchestrator, and should find it soon after.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.max_receive_message_length", max_bytes),
    ]


def dial(ticket: Ticket, peer: str, address: str, max_bytes: int) -> grpc.aio.Channel:
    """A channel from the ticket's holder to a peer."""
    return grpc.aio.insecure_channel(address, _options(max_bytes))


def listen(ticket: Ticket, max_bytes: int) -> tuple[grpc.aio.Server, str]:
    """A server for the ticket's holder that is yet to be started, and its address."""
    server = grpc.aio.server(options=_options(max_bytes))
    return server, f"{ticket.host}:{server.add_insecure_port(f'{ticket.host}:0')}"


def identify(role: str, key: str) -> tuple[tuple[str, str], ...]:
    """The metadata by which a caller proves who it is."""
    return (ROLE_HEADER, role), (KEY_HEADER, key)


async def admit(context: Context, keys: dict[str, str]) -> str:
    """The caller's name. Ends the call, before reading from it, unless the caller holds that name's key."""
    headers = {name: str(value) for name, value in context.invocation_metadata() or ()}
    role, key = headers.get(ROLE_HEADER, ""), headers.get(KEY_HEADER, "")
    if role not in keys or not hmac.compare_digest(keys[role].encode(), key.encode()):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "not a member of this run")
    return role
