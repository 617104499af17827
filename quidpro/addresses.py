"""Hosts and ports, in IPv4 and IPv6."""

import ipaddress
import socket


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def own_address(host: str, port: int = 0) -> str:
    """The IP address behind a name of this machine. Raises `OSError` unless one can listen there."""
    family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    with socket.create_server(place, family=family) as server:
        return str(server.getsockname()[0])


def facing(address: str) -> str:
    """The IP address from which this machine reaches another. Sends nothing."""
    family, kind, *_, place = socket.getaddrinfo(*split_address(address), type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(place)
        return str(probe.getsockname()[0])
