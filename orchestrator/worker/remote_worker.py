"""A worker started by `quidpro join`: it checks its own address, and reconnects after a network fault."""

import gc
import importlib
import ipaddress
import logging
import socket
import time

from orchestrator.worker.control_client import run_worker
from quidpro.addresses import is_loopback, own_address, split_address
from quidpro.errors import BadInput
from quidpro.plan import ENV
from quidpro.wire.credentials import CUT_OFF, Credentials

log = logging.getLogger("quidpro")
# How long a worker that has been cut off tries to reconnect.
_RECONNECT_S = 3600
_CONNECT_S = 2


def with_own_address(credentials: Credentials, host: str | None, port: int) -> Credentials:
    """The credentials with this worker's address. Raises `BadInput` if they cannot be used."""
    host = host or credentials.host
    try:
        run_host, _ = split_address(credentials.control)
    except ValueError:
        raise BadInput("the credentials' `control` must be host:port") from None
    if not 0 <= port <= 65535:
        raise BadInput(f"--port {port}: a port is at most 65535")
    try:
        address = own_address(host or "0.0.0.0", port)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"--host, --port: cannot listen on {host or 'port'} {port} ({error})") from None
    if host and ipaddress.ip_address(address).is_unspecified:
        raise BadInput(f"--host {host}: give the one address at which peers reach this machine")
    if credentials.tls:
        from quidpro.wire.certificates import is_valid

        if not is_valid(credentials.tls, credentials.worker):
            raise BadInput(f"the certificate of role {credentials.worker} is damaged or not its own")
    elif not (host and is_loopback(address) and is_loopback(run_host)):
        raise BadInput(
            "the credentials hold no certificate, and nothing leaves loopback without TLS. "
            "Start the run with control.host set to an address that this machine can reach."
        )
    return credentials.model_copy(update={"host": host and address, "port": port})


def run_remote_worker(credentials: Credentials) -> int:
    """Takes part in a run until it is over. Returns the exit code."""
    preload(credentials.worker)
    while (code := run_worker(credentials)) == CUT_OFF:
        if not _await_orchestrator(credentials.control):
            return 1
    return code


def preload(worker: str) -> None:
    """Imports torch and numba before joining: later, the seconds that they take would count as silence."""
    if worker != ENV:
        importlib.import_module("agent_node.networks.mlp")
    # Otherwise every full collection, and the exit, would walk through all that was imported.
    gc.freeze()


def _await_orchestrator(control: str) -> bool:
    deadline = time.monotonic() + _RECONNECT_S
    while time.monotonic() < deadline:
        try:
            socket.create_connection(split_address(control), _CONNECT_S).close()
        except ConnectionRefusedError:
            break
        except OSError:
            time.sleep(_CONNECT_S)
        else:
            return True
    log.error("the run at %s is gone", control)
    return False
