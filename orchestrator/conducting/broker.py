"""The broker of `transport=mqtt`: how workers get into the user's, or else one of the run's own."""

import asyncio
import base64
import contextlib
import hashlib
import importlib.util
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import psutil

from quidpro.addresses import is_loopback
from quidpro.errors import BadInput, RunFailed
from quidpro.settings import RunSettings
from quidpro.settings.transport import PASSWORD_VARIABLE, MqttSettings
from quidpro.ticket import LOOPBACK

# What `BrokerLine` needs in order to connect. It reaches the workers on their control streams.
Access = dict[str, str]
# Given a private folder, a port and the password, the command that starts a broker.
Program = Callable[[Path, int, str], list[str]]

_USERNAME = "quidpro"
_MAX_PEM_BYTES = 2**20
# Becomes its arguments, and is killed once its input ends, as it does however the orchestrator dies.
_TETHER = ("/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@"', "sh")


def check_broker(run: RunSettings) -> None:
    """Raises `BadInput` for a missing password, certificate or program."""
    if run.transport == "mqtt" and run.mqtt.url:
        _given_access(run.mqtt)
    # The compose launcher brings a broker of its own.
    elif run.transport == "mqtt" and run.launcher != "compose":
        _find_program(run)


@contextlib.asynccontextmanager
async def broker_access(run: RunSettings, logs: Path) -> AsyncIterator[Access]:
    """What the run's transport needs in order to connect, for as long as the block lasts."""
    if run.transport != "mqtt":
        yield {}
    elif run.mqtt.url:
        yield _given_access(run.mqtt)
    else:
        async with _own_broker(_find_program(run), logs / "broker.log", run.timeout_s) as access:
            yield access


def _given_access(mqtt: MqttSettings) -> Access:
    from quidpro.transports.broker_line import tls_context

    access = {"url": str(mqtt.url)}
    if mqtt.username:
        access["username"] = mqtt.username
        if password := os.environ.get(PASSWORD_VARIABLE):
            access["password"] = password
    # The files' contents travel, as workers need share no disk with the orchestrator.
    for name, keys in {"ca": ("ca_file",), "identity": ("cert_file", "key_file")}.items():
        if files := {f"mqtt.{key}": path for key in keys if (path := getattr(mqtt, key))}:
            access[name] = "\n".join(_read_pem(key, path) for key, path in files.items())
            try:
                tls_context({name: access[name]})
            except (ssl.SSLError, ValueError):
                wanted = "a certificate" if name == "ca" else "a certificate and its key, with no passphrase,"
                raise BadInput(f"{' and '.join(files)} must hold {wanted} in PEM form") from None
    return access


def _read_pem(key: str, path: str) -> str:
    try:
        # Whatever stands around the ASCII blocks, such as a byte order mark, is no part of them.
        with Path(path).expanduser().open(encoding="ascii", errors="ignore") as file:
            return file.read(_MAX_PEM_BYTES) or "\n"
    except OSError as error:
        raise BadInput(f"{key}={path}: {error.strerror}") from None


def _find_program(run: RunSettings) -> Program:
    by_hand_here = run.launcher == "manual" and is_loopback(run.control.host or LOOPBACK)
    if run.launcher != "local" and not by_hand_here:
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
    ]
    config.write_text("\n".join([*lines, ""]))
    return [str(find_mosquitto()), "-c", str(config)]


def _amqtt(folder: Path, port: int, password: str) -> list[str]:
    (folder / "password").write_text(password)
    script = Path(__file__).with_name("amqtt_broker.py")
    return [sys.executable, "-P", str(script), f"{LOOPBACK}:{port}", str(folder / "password")]


@contextlib.asynccontextmanager
async def _own_broker(program: Program, log: Path, timeout_s: float) -> AsyncIterator[Access]:
    password = secrets.token_urlsafe()
    with contextlib.ExitStack() as running:
        with tempfile.TemporaryDirectory() as folder, socket.socket() as claim, log.open("ab") as output:
            # Mosquitto cannot choose a port. This socket, which never listens, keeps one free for it.
            claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            claim.bind(("", 0))
            port = claim.getsockname()[1]
            command = [*_TETHER, *program(Path(folder), port, password)]
            process = running.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
                )
            )
            if not await _comes_up(process, timeout_s):
                raise RunFailed(f"the run's MQTT broker did not start (its output is in {log})")
        yield {"url": f"mqtt://{LOOPBACK}:{port}", "username": _USERNAME, "password": password}


async def _comes_up(process: subprocess.Popen[bytes], timeout_s: float) -> bool:
    with contextlib.suppress(TimeoutError, psutil.NoSuchProcess):
        async with asyncio.timeout(timeout_s):
            while process.poll() is None:
                # Asked of the process, as whoever else listened there would be handed the password.
                sockets = psutil.Process(process.pid).net_connections("tcp")
                if any(each.status == psutil.CONN_LISTEN for each in sockets):
                    return True
                await asyncio.sleep(0.01)
    return False
