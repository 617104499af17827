"""Starts a broker for one run alone, on loopback and with a password of its own."""

import asyncio
import base64
import contextlib
import hashlib
import importlib.util
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import psutil

from quidpro.addresses import is_loopback
from quidpro.errors import BadInput, RunFailed
from quidpro.settings import RunSettings
from quidpro.wire.credentials import LOOPBACK

# What `BrokerConnection` needs in order to connect. It reaches the workers on their control streams.
Access = dict[str, str]
# Given a private folder, a port and the password, the command that starts a broker.
BrokerCommand = Callable[[Path, int, str], list[str]]

_USERNAME = "quidpro"
# Runs its arguments as a command, and kills that once its input ends, as when the orchestrator dies.
_KILL_ON_EOF = ("/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@"', "sh")


def find_program(run: RunSettings) -> BrokerCommand:
    manual_on_loopback = run.launcher == "manual" and is_loopback(run.control.host or LOOPBACK)
    if run.launcher != "local" and not manual_on_loopback:
        raise BadInput(
            f"launcher={run.launcher} needs mqtt.url, as the run's own broker listens on loopback alone"
        )
    wanted = run.mqtt.broker
    if wanted != "amqtt" and find_mosquitto():
        return _mosquitto
    if wanted != "mosquitto" and importlib.util.find_spec("amqtt"):
        return _amqtt
    ways = {"mosquitto": "install mosquitto", "amqtt": "install quidpro's extra `broker`, which is amqtt"}
    advice = ", or ".join(way for name, way in ways.items() if wanted in (name, "auto"))
    raise BadInput(f"transport=mqtt has no broker to start: {advice}, or name a running one with mqtt.url")


def find_mosquitto() -> str | None:
    # Packages put it in sbin, which is seldom on a user's PATH.
    places = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which("mosquitto", path=os.pathsep.join(places))


def mosquitto_login(username: str, password: str) -> str:
    """A line of a password file, as `mosquitto_passwd` would write it from its command line."""
    salt, rounds = secrets.token_bytes(12), 101
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return f"{username}:$7${rounds}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}\n"


def _mosquitto(folder: Path, port: int, password: str) -> list[str]:
    passwords, config = folder / "passwords", folder / "mosquitto.conf"
    passwords.touch(0o600)
    passwords.write_text(mosquitto_login(_USERNAME, password))
    lines = [
        f"listener {port} {LOOPBACK}",
        "allow_anonymous false",
        f"password_file {passwords}",
        # Started by root, it would otherwise become a user who cannot read that file.
        "user root",
        # Otherwise every round waits tens of milliseconds for an acknowledgement.
        "set_tcp_nodelay true",
        # Otherwise it silently drops what a busy role has not yet read.
        "max_queued_messages 0",
        # The most that MQTT allows. Mosquitto 2.1 would stop at 2 MB.
        "max_packet_size 268435455",
    ]
    config.write_text("\n".join([*lines, ""]))
    return [str(find_mosquitto()), "-c", str(config)]


def _amqtt(folder: Path, port: int, password: str) -> list[str]:
    (folder / "password").write_text(password)
    script = Path(__file__).with_name("amqtt_broker.py")
    return [sys.executable, "-P", str(script), f"{LOOPBACK}:{port}", str(folder / "password")]


@contextlib.asynccontextmanager
async def own_broker(program: BrokerCommand, log: Path, timeout_s: float) -> AsyncIterator[Access]:
    password = secrets.token_urlsafe()
    with contextlib.ExitStack() as running:
        with tempfile.TemporaryDirectory() as folder, socket.socket() as reserved, log.open("ab") as output:
            # Mosquitto cannot choose a port. This socket, which never listens, keeps one free for it.
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("", 0))
            port = reserved.getsockname()[1]
            command = [*_KILL_ON_EOF, *program(Path(folder), port, password)]
            process = running.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
                )
            )
            if not await _await_listening(process, timeout_s):
                raise RunFailed(f"the run's MQTT broker did not start (its output is in {log})")
        yield {"url": f"mqtt://{LOOPBACK}:{port}", "username": _USERNAME, "password": password}


async def _await_listening(process: subprocess.Popen[bytes], timeout_s: float) -> bool:
    with contextlib.suppress(TimeoutError, psutil.NoSuchProcess):
        async with asyncio.timeout(timeout_s):
            while process.poll() is None:
                # Asked of the process, as whoever else listened there would be handed the password.
                sockets = psutil.Process(process.pid).net_connections("tcp")
                if any(each.status == psutil.CONN_LISTEN for each in sockets):
                    return True
                await asyncio.sleep(0.01)
    return False
