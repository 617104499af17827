"""gRPC channels and servers, each option with its reason."""

import hmac
from typing import Any

import grpc

from quidpro.addresses import facing, is_loopback, join_address, split_address
from quidpro.wire.credentials import Certificates, Credentials, certified_name

ROLE_HEADER = "quidpro-role"
KEY_HEADER = "quidpro-key"
# Protobuf's own limit. Checkpoints travel whole on the control stream.
MAX_CONTROL_BYTES = 2**31 - 1

Context = grpc.aio.ServicerContext[Any, Any]


def _options(max_bytes: int) -> list[tuple[str, int | str]]:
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
        # A peer that could not be reached should be found soon after it can.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.max_receive_message_length", max_bytes),
    ]


def dial(credentials: Credentials, peer: str, address: str, max_bytes: int) -> grpc.aio.Channel:
    """A channel from the credentials' owner to a peer. Under TLS, nobody but that peer can answer it."""
    if not credentials.tls:
        _refuse_off_loopback(split_address(address)[0])
        return grpc.aio.insecure_channel(address, _options(max_bytes))
    authority, private_key, certificate = _pem(credentials.tls)
    return grpc.aio.secure_channel(
        address,
        grpc.ssl_channel_credentials(authority, private_key, certificate),
        [*_options(max_bytes), ("grpc.ssl_target_name_override", certified_name(peer))],
    )


def listen(credentials: Credentials, max_bytes: int) -> tuple[grpc.aio.Server, str]:
    """A server for the credentials' owner that is yet to be started, and its address."""
    host = credentials.host or facing(credentials.control)
    server, address = grpc.aio.server(options=_options(max_bytes)), join_address(host, credentials.port)
    if not credentials.tls:
        _refuse_off_loopback(host)
        return server, join_address(host, server.add_insecure_port(address))
    authority, private_key, certificate = _pem(credentials.tls)
    mutual = grpc.ssl_server_credentials([(private_key, certificate)], authority, require_client_auth=True)
    return server, join_address(host, server.add_secure_port(address, mutual))


def _pem(tls: Certificates) -> tuple[bytes, bytes, bytes]:
    return tls.authority.encode(), tls.private_key.encode(), tls.certificate.encode()


def _refuse_off_loopback(host: str) -> None:
    if not is_loopback(host):
        raise PermissionError(f"{host} is off loopback, and the credentials hold no certificate for TLS")


def identify(role: str, key: str) -> tuple[tuple[str, str], ...]:
    """The metadata by which a caller proves who it is."""
    return (ROLE_HEADER, role), (KEY_HEADER, key)


async def admit(context: Context, keys: dict[str, str]) -> str:
    """The caller's name. Ends the call, before reading from it, unless the caller holds that name's key.

    Under TLS it must hold that name's certificate too.
    """
    headers = {name: str(value) for name, value in context.invocation_metadata() or ()}
    role, key = headers.get(ROLE_HEADER, ""), headers.get(KEY_HEADER, "")
    if role not in keys or not hmac.compare_digest(keys[role].encode(), key.encode()):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "not a member of this run")
    if (names := context.peer_identities()) and certified_name(role).encode() not in names:
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"the certificate is not that of role {role}")
    return role
