"""One connection to an MQTT broker: a paho client whose socket the event loop watches."""

import asyncio
import math
import secrets
import socket
import ssl
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from quidpro.errors import LinkLost, RunFailed
from quidpro.settings.transport import PASSWORD_VARIABLE, BrokerAddress
from quidpro.transports.socket_bytes import SocketCounts, read_counts

# The broker is given up on after this share of `timeout_s`, before any round can blame a peer for it.
_TIMEOUT_SHARE = 0.75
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
        self._name, self._address = f"the MQTT broker at {access['url']}", BrokerAddress.parse(access["url"])
        self._on_publish, self._on_loss = on_publish, on_loss
        # A role that is busy for up to `timeout_s` must not be dropped.
        self._keepalive_s = min(60 + math.ceil(timeout_s), 2**16 - 1)
        # A broker drops the older of two clients with one name.
        name = f"quidpro{secrets.token_hex(8)}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, reconnect_on_failure=False)
        self._timeout_s = client.connect_timeout = _TIMEOUT_SHARE * timeout_s
        client.username_pw_set(access.get("username"), access.get("password"))
        if self._address.tls:
            client.tls_set_context(tls_context(access))
        # The broker's answers to the login and the subscription. None once the connection has broken.
        self._replies: asyncio.Queue[list[ReasonCode] | None] = asyncio.Queue()
        self._watchdog: asyncio.Task[None] | None = None
        self._quiet_ticks = 0
        self._counts: SocketCounts | None = None

    async def open(self, topics: Sequence[str], echo_topic: str) -> None:
        """Subscribes. `echo_topic` is among the topics, and tests a broker that has gone quiet."""
        hint = "Check its port, and whether it expects mqtts:// or a certificate."
        try:
            async with asyncio.timeout(self._timeout_s):
                host, port, _ = self._address
                await asyncio.to_thread(self._client.connect, host, port, self._keepalive_s)
                self._attach_to_loop()
                if (login := (await self._reply())[0]).is_failure:
                    advice = f"Check mqtt.username and {PASSWORD_VARIABLE}."
                    raise RunFailed(f"{self._name} refused the login: {login}. {advice}")
                self._client.subscribe([(topic, 0) for topic in topics])
                if any(grant.is_failure for grant in await self._reply()):
                    raise RunFailed(f"{self._name} refused a subscription to {topics[0]}. Check mqtt.prefix.")
        except EOFError:
            raise RunFailed(f"{self._name} closed the connection. {hint}") from None
        except TimeoutError:
            raise RunFailed(f"{self._name} did not answer within {self._timeout_s:g} s. {hint}") from None
        except OSError as error:
            raise RunFailed(f"cannot reach {self._name}: {error}") from None
        self._watchdog = asyncio.create_task(self._watch(echo_topic))

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def socket_counts(self) -> SocketCounts | None:
        """A connection that has closed keeps its last reading."""
        if isinstance(connection := self._client.socket(), socket.socket):
            self._counts = read_counts(connection)
        return self._counts

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        client = self._client
        client.on_socket_register_write = client.on_socket_unregister_write = client.on_socket_close = None
        if connection := client.socket():
            asyncio.get_running_loop().remove_reader(connection.fileno())
            asyncio.get_running_loop().remove_writer(connection.fileno())
            client.disconnect()
            connection.close()

    def _attach_to_loop(self) -> None:
        """Only after `connect`, which runs on another thread and would call the loop from there."""
        client, loop = self._client, asyncio.get_running_loop()
        if not isinstance(connection := client.socket(), socket.socket):
            raise EOFError
        # Otherwise small frames wait for each other's acknowledgement.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        descriptor = connection.fileno()
        client.on_connect = lambda _client, _data, _flags, reason, _: self._replies.put_nowait([reason])
        client.on_subscribe = lambda _client, _data, _id, grants, _: self._replies.put_nowait(grants)
        client.on_message = self._on_message
        client.on_socket_register_write = lambda *_: loop.add_writer(descriptor, client.loop_write)
        client.on_socket_unregister_write = lambda *_: loop.remove_writer(descriptor)  # type: ignore[assignment]
        client.on_socket_close = lambda *_: self._on_broken(descriptor)
        loop.add_reader(descriptor, self._read, connection, descriptor)

    async def _reply(self) -> list[ReasonCode]:
        if not (reply := await self._replies.get()):
            raise EOFError
        return reply

    def _read(self, connection: socket.socket, descriptor: int) -> None:
        try:
            self._client.loop_read()
            # TLS may hold decrypted bytes, of which the event loop knows nothing.
            while isinstance(connection, ssl.SSLSocket) and connection.pending():
                self._client.loop_read()
        except Exception:
            # paho raises errors of several types for bytes that are not MQTT.
            self._on_broken(descriptor)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._quiet_ticks = 0
        self._on_publish(message.topic, bytes(message.payload))

    def _on_broken(self, descriptor: int) -> None:
        asyncio.get_running_loop().remove_reader(descriptor)
        self._replies.put_nowait(None)
        self._on_loss(LinkLost(f"the connection to {self._name} broke"))

    async def _watch(self, echo_topic: str) -> None:
        # Ticks are counted, not timed, so that a long update does not make the broker look slow.
        while self._quiet_ticks < _TICKS:
            await asyncio.sleep(self._timeout_s / _TICKS)
            self._client.loop_misc()
            self._quiet_ticks += 1
            if self._quiet_ticks == _TICKS // 4:
                self.publish(echo_topic, b"")
        self._on_loss(
            RunFailed(
                f"{self._name} has passed nothing on for {self._timeout_s:g} s. It has stopped, "
                f"or does not let this login publish to {echo_topic}."
            )
        )
