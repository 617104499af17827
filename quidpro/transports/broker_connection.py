"""One connection to an MQTT broker."""

import asyncio
import contextlib
import math
import secrets
import socket
import ssl
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.client import MQTTMessage

from quidpro.errors import LinkLost, RunFailed
from quidpro.settings.transport import PASSWORD_VARIABLE, BrokerAddress
from quidpro.transports.socket_bytes import Tally, tally

# The broker is given up on after this share of `timeout_s`, before any round can blame a peer for it.
_PATIENCE = 0.75
_TICKS = 12


def tls_context(access: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts the PEM text `ca`, or else the system's certificates, and shows `identity` if there is one."""
    context = ssl.create_default_context(cadata=access.get("ca"))
    if identity := access.get("identity"):
        # OpenSSL reads keys only from files.
        with tempfile.NamedTemporaryFile(buffering=0) as private:
            private.write(identity.encode())
            context.load_cert_chain(private.name, password="")
    return context


class BrokerConnection:
    """Publishes at QoS 0: TCP already delivers, and a broken connection ends the attempt anyway."""

    def __init__(
        self,
        access: Mapping[str, str],
        timeout_s: float,
        on_publish: Callable[[str, bytes], None],
        on_loss: Callable[[Exception], None],
    ) -> None:
        """`access` has the `url` and, where they are needed, `username`, `password`, `ca` and `identity`."""
        self._name = f"the MQTT broker at {access['url']}"
        self._patience_s = _PATIENCE * timeout_s
        self._on_publish, self._on_loss = on_publish, on_loss
        address = BrokerAddress.parse(access["url"])
        self._client = aiomqtt.Client(
            address.host,
            address.port,
            username=access.get("username"),
            password=access.get("password"),
            # A broker drops the older of two clients with one name.
            identifier=f"quidpro{secrets.token_hex(8)}",
            timeout=timeout_s,
            # A role that is busy for up to `timeout_s` must not be dropped.
            keepalive=min(60 + math.ceil(timeout_s), 2**16 - 1),
            tls_context=tls_context(access) if address.tls else None,
            # Otherwise small frames wait for each other's acknowledgement.
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        # Frames go straight through aiomqtt's paho client, since its own calls spend a task on each.
        self._paho = self._client._client
        self._paho.on_message, self._paho.on_publish = self._hear, None
        self._paho.disable_logger()
        self._held = contextlib.AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []
        self._quiet_ticks = 0
        self._tally: Tally | None = None

    async def open(self, topics: Sequence[str], echo_topic: str) -> None:
        """Subscribes. `echo_topic` is among the topics, and tests a broker that has gone quiet."""
        try:
            async with asyncio.timeout(self._patience_s):
                await self._held.enter_async_context(self._client)
                grants = await self._client.subscribe([(topic, 0) for topic in topics])
        except MqttConnectError as error:
            raise RunFailed(
                f"{self._name} refused the login: {error}. Check mqtt.username and {PASSWORD_VARIABLE}."
            ) from None
        except aiomqtt.MqttError as error:
            raise RunFailed(f"cannot reach {self._name}: {error}") from None
        except TimeoutError:
            raise RunFailed(
                f"{self._name} did not let the run in within {self._patience_s:g} s. Check its port, "
                "and whether it expects mqtts:// or a certificate."
            ) from None
        if any(grant != 0 for grant in grants):
            raise RunFailed(f"{self._name} refused a subscription to {topics[0]}. Check mqtt.prefix.")
        self._tasks = [asyncio.create_task(self._await_loss()), asyncio.create_task(self._watch(echo_topic))]

    def publish(self, topic: str, payload: bytes) -> None:
        self._paho.publish(topic, payload)

    def tally(self) -> Tally | None:
        """A connection that has closed keeps its last reading."""
        if isinstance(connection := self._paho.socket(), socket.socket):
            self._tally = tally(connection)
        return self._tally

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        with contextlib.suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(1):
                await self._held.aclose()

    def _hear(self, _client: Any, _userdata: Any, message: MQTTMessage) -> None:
        self._quiet_ticks = 0
        self._on_publish(message.topic, bytes(message.payload))

    async def _await_loss(self) -> None:
        with contextlib.suppress(aiomqtt.MqttError):
            await anext(self._client.messages)
        self._on_loss(LinkLost(f"the connection to {self._name} broke"))

    async def _watch(self, echo_topic: str) -> None:
        # Ticks are counted, not timed, so that this role's own long update is not held against the broker.
        while self._quiet_ticks < _TICKS:
            await asyncio.sleep(self._patience_s / _TICKS)
            self._quiet_ticks += 1
            if self._quiet_ticks == _TICKS // 4:
                self.publish(echo_topic, b"")
        self._on_loss(
            RunFailed(
                f"{self._name} has passed nothing on for {self._patience_s:g} s. It has stopped, "
                f"or does not let this login publish to {echo_topic}."
            )
        )
