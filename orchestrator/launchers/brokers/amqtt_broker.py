"""The broker that a run starts where mosquitto is missing: `amqtt_broker.py HOST:PORT PASSWORD_FILE`."""

import asyncio
import hmac
import sys
from dataclasses import dataclass, field
from pathlib import Path

import uvloop
from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session


class OnePassword(BaseAuthPlugin):  # type: ignore[misc]
    """amqtt's own plugin spends an Argon2 hash on every login, which a random password does not need."""

    @dataclass
    class Config:
        password: str = field(default="", repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        return hmac.compare_digest((session.password or "").encode(), self.config.password.encode())


async def serve(address: str, password_file: str) -> None:
    plugins = {f"{__name__}.OnePassword": {"password": Path(password_file).read_text()}}
    await Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins}).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
