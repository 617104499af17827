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
from collections.abc import Callable
from pathlib import Path

import psutil

from orchestrator.launchers.base import describe_exit
from orchestrator.launchers.brokers.base import Access, Broker
from quidpro.errors import BadInput, RunFailed
from quidpro.wire.credentials import LOOPBACK

# Given a private folder, a port and the password, the command that starts a broker.
BrokerCommand = Callable[[Path, int, str], list[str]]

_NAME = "the run's MQTT broker"
_USERNAME = "quidpro"
# Runs its arguments as a command, and kills that once its input ends, as when the orchestrator dies.
_KILL_ON_EOF = ("/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@"', "sh")


def find_program(wanted: str) -> BrokerCommand:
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


class OwnBroker(Broker):
    """Starts when it is first needed, and again once it has died or been stopped."""

    def __init__(self, program: BrokerCommand, log: Path, timeout_s: float) -> None:
        super().__init__({})
        self._program, self._log, self._timeout_s = program, log, timeout_s
        self._process: subprocess.Popen[bytes] | None = None

    async def access(self) -> Access:
        if not self._process or self.loss():
            self.close()
            await self._start()
        return self._access

    def loss(self) -> str | None:
        if not self._process:
            return None
        if (code := self._process.poll()) is not None:
            return f"{_NAME} {describe_exit(code)} (its output is in {self._log})"
        stopped = psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED
        return f"{_NAME} was stopped by a signal" if stopped else None

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None

    async def _start(self) -> None:
        password = secrets.token_urlsafe()
        with (
            tempfile.TemporaryDirectory() as folder,
            socket.socket() as reserved,
            self._log.open("ab") as log,
        ):
            # Mosquitto cannot choose a port. This socket, which never listens, keeps one free for it.
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("", 0))
            port = reserved.getsockname()[1]
            command = [*_KILL_ON_EOF, *self._program(Path(folder), port, password)]
            process = self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
            in_time = await self._await_listening(process)
        # An error would recur. After a signal the workers cannot connect, and a recovery follows.
        if not in_time or (process.returncode is not None and process.returncode >= 0):
            raise RunFailed(f"{_NAME} did not start (its output is in {self._log})")
        self._access = {"url": f"mqtt://{LOOPBACK}:{port}", "username": _USERNAME, "password": password}

    async def _await_listening(self, process: subprocess.Popen[bytes]) -> bool:
        """False if time runs out before it listens or is lost."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._timeout_s):
                while not self.loss() and not _is_listening(process):
                    await asyncio.sleep(0.01)
                return True
        return False


def _is_listening(process: subprocess.Popen[bytes]) -> bool:
    """Asks the process, as whoever else listened on its port would be handed the password."""
    with contextlib.suppress(psutil.Error):
        sockets = psutil.Process(process.pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)
    return False
