"""Real brokers for tests, and a proxy that keeps what passes through it."""

import contextlib
import os
import socket
import socketserver
import subprocess
import threading

import psutil
import pytest

from orchestrator.launchers.brokers.access import broker_for
from orchestrator.launchers.brokers.process import find_mosquitto, mosquitto_login
from tests.support.runs import wait_until

needs_mosquitto = pytest.mark.skipif(
    not find_mosquitto() and not os.environ.get("CI"), reason="mosquitto is not installed"
)
LOGIN = "alice", "correct horse/battery"


@contextlib.contextmanager
def mosquitto(folder, *lines):
    """A user's broker, which knows `LOGIN`. Yields its process and port."""
    (folder / "passwords").write_text(mosquitto_login(*LOGIN))
    with socket.socket() as claim:
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        claim.bind(("", 0))
        port = claim.getsockname()[1]
        usual = [f"listener {port} 127.0.0.1", f"password_file {folder}/passwords", "user root"]
        (folder / "mosquitto.conf").write_text("\n".join([*usual, "set_tcp_nodelay true", *lines, ""]))
        command = [find_mosquitto(), "-c", folder / "mosquitto.conf"]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: any(each.status == "LISTEN" for each in process.net_connections()))
                yield process, port
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@contextlib.contextmanager
def proxy(target_port):
    """Relays to the loopback port that `target_port()` names.

    Yields its own port, and a list that gets the bytes [from the caller, to the caller] of each connection.
    """
    connections = []

    def pump(source, sink, kept):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(2**16):
                kept += chunk
                sink.sendall(chunk)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def relay(caller, *_):
        connections.append(kept := [bytearray(), bytearray()])
        with socket.create_connection(("127.0.0.1", target_port())) as callee:
            back = threading.Thread(target=pump, args=(callee, caller, kept[1]))
            back.start()
            pump(caller, callee, kept[0])
            back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.server_address[1], connections
        finally:
            server.shutdown()


@contextlib.asynccontextmanager
async def broker_access(run, logs):
    with contextlib.closing(broker_for(run, logs)) as broker:
        yield await broker.access()
