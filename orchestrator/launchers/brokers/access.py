"""The broker of `transport=mqtt`: how workers get into the user's, or else one of the run's own."""

import os
import ssl
from pathlib import Path

from orchestrator.launchers import find_launcher
from orchestrator.launchers.brokers.base import Access, Broker
from orchestrator.launchers.brokers.process import OwnBroker, find_program
from quidpro.errors import BadInput
from quidpro.settings import RunSettings
from quidpro.settings.transport import PASSWORD_VARIABLE, MqttSettings

_MAX_PEM_BYTES = 2**20


def check_broker(run: RunSettings) -> None:
    """Raises `BadInput` for a missing password, certificate or program."""
    if run.transport != "mqtt":
        return
    if run.mqtt.url:
        _given_access(run.mqtt)
    elif not (launcher := find_launcher(run.launcher)).brings_broker:
        if not launcher.shares_loopback(run):
            raise BadInput(
                f"launcher={run.launcher} needs mqtt.url, as the run's own broker listens on loopback alone"
            )
        find_program(run.mqtt.broker)


def broker_for(run: RunSettings, logs: Path) -> Broker:
    if run.transport != "mqtt":
        return Broker({})
    if run.mqtt.url:
        return Broker(_given_access(run.mqtt))
    return OwnBroker(find_program(run.mqtt.broker), logs / "broker.log", run.timeout_s)


def _given_access(mqtt: MqttSettings) -> Access:
    # Late, since a run without MQTT can do without paho.
    from quidpro.transports.broker_connection import tls_context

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
            except ssl.SSLError, ValueError:
                wanted = "a certificate" if name == "ca" else "a certificate and its key, with no passphrase,"
                raise BadInput(f"{' and '.join(files)} must hold {wanted} in PEM form") from None
    return access


def _read_pem(key: str, path: str) -> str:
    try:
        # Whatever stands around the ASCII blocks, such as a byte order mark, is no part of them.
        with Path(path).open(encoding="ascii", errors="ignore") as file:
            return file.read(_MAX_PEM_BYTES) or "\n"
    except OSError as error:
        raise BadInput(f"{key}={path}: {error.strerror}") from None
