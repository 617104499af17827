"""Settings that say what carries a run's frames. None of them changes a result."""

from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from quidpro.addresses import is_loopback
from quidpro.settings.base import Needs, PathText, Settings

# A password is no setting, since settings are shown in `ps`, sent in the plan and kept in config.yaml.
PASSWORD_VARIABLE = "QUIDPRO_MQTT_PASSWORD"

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class BrokerAddress(NamedTuple):
    host: str
    port: int
    tls: bool

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises `ValueError`, which never quotes the URL, as it may hold a password."""
        if "@" in url:
            raise ValueError(
                "the url must hold no login, as it is kept in config.yaml. Give the name as mqtt.username, "
                f"and the password in the environment variable {PASSWORD_VARIABLE}"
            )
        malformed = ValueError("the url must be mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")
        try:
            parts = urlsplit(url)
            default_port, host = _DEFAULT_PORTS[parts.scheme], parts.hostname or ""
            port = parts.port or default_port
            host.encode("idna")
        except ValueError, KeyError:
            raise malformed from None
        if not host or parts.path.strip("/") or parts.query or parts.fragment:
            raise malformed
        return cls(host, port, parts.scheme == "mqtts")


class MqttSettings(Settings):
    url: str | None = None
    """The broker, as `mqtt://HOST:PORT` or `mqtts://HOST:PORT`; by default the run starts its own."""
    username: str | None = None
    """The login's name. Its password is read from the environment variable QUIDPRO_MQTT_PASSWORD."""
    ca_file: PathText = None
    """The PEM certificates that verify an `mqtts` broker; by default the system's."""
    cert_file: PathText = None
    """A PEM certificate to show to an `mqtts` broker."""
    key_file: PathText = None
    """That certificate's key, unless `cert_file` holds it."""
    plain_text: Annotated[bool, Needs("url", other_than=None)] = False
    """Allow `mqtt://`, without TLS, to a broker off loopback."""
    prefix: str = Field("quidpro", pattern=r"^[\w.-]+(/[\w.-]+)*$", max_length=200)
    """The topic under which the run publishes."""
    broker: Annotated[Literal["auto", "mosquitto", "amqtt"], Needs("url", None)] = "auto"
    """What the run starts when there is no URL; `auto` takes mosquitto if it is installed."""

    @field_validator("username", "ca_file", "cert_file", "key_file", "prefix", mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        if isinstance(value, float | bool):
            raise ValueError("""this was not read as text. Quote it, as in 'mqtt.username="1.10"'""")
        return str(value) if isinstance(value, int) else value

    # Checked as a whole, because the error of a single field is shown with its value.
    @model_validator(mode="after")
    def _check(self) -> Self:
        address = None if self.url is None else BrokerAddress.parse(self.url)
        tls = address is not None and address.tls
        if address and not (tls or is_loopback(address.host) or self.plain_text):
            raise ValueError(
                "mqtt:// would carry the login and every frame off this machine in plain text. "
                "Use mqtts://, or allow it with mqtt.plain_text=true"
            )
        if self.username and not self.url:
            raise ValueError("mqtt.username needs mqtt.url; the run's own broker makes up its login")
        if (self.ca_file or self.cert_file) and not tls:
            raise ValueError("certificates need an mqtt.url that begins with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("mqtt.key_file needs mqtt.cert_file")
        return self


class TransportSettings(Settings):
    transport: Literal["grpc", "mqtt", "memory"] = "grpc"
    """What carries the frames."""
    mqtt: Annotated[MqttSettings, Needs("transport", "mqtt")] = MqttSettings()
