"""An agent that knows only the wire contract: it imports nothing of quidpro but the generated stubs.

    quidpro run game=ipd protocol=mate launcher=manual epochs=20 --out runs/guest
    quidpro join runs/guest/credentials/env.json
    quidpro join runs/guest/credentials/0.json
    python examples/foreign_agent.py runs/guest/credentials/1.json

It acts at random. Under MATE it offers a token whenever it is rewarded, and accepts every offer.
docs/reference/wire-protocol.md describes each message.
"""

import asyncio
import json
import os
import random
import secrets
import socket
import struct
import sys
from collections import Counter, defaultdict
from pathlib import Path

import grpc

from quidpro.v1 import control_pb2 as control
from quidpro.v1 import play_pb2 as play
from quidpro.v1.control_pb2_grpc import ControlServiceStub
from quidpro.v1.play_pb2_grpc import LinkServiceStub, add_LinkServiceServicer_to_server

VERSION = 1
OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", 2**28),
]


def dial(credentials, peer, address):
    if not (tls := credentials["tls"]):
        return grpc.aio.insecure_channel(address, OPTIONS)
    pem = (tls[part].encode() for part in ("authority", "private_key", "certificate"))
    name = ("grpc.ssl_target_name_override", f"role-{peer}.quidpro.invalid")
    return grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(*pem), [*OPTIONS, name])


def identity(credentials, key):
    return ("quidpro-role", credentials["worker"]), ("quidpro-key", key)


class Links:
    """One stream to each peer, with a count of what crosses it."""

    def __init__(self, credentials):
        self.credentials, self.role = credentials, credentials["worker"]
        self.traffic = defaultdict(Counter)
        self.streams = defaultdict(asyncio.Future)
        self.keys, self.closing = asyncio.Future(), asyncio.Event()
        self.channels, self.server = [], grpc.aio.server(options=OPTIONS)

    async def listen(self):
        host = self.credentials["host"] or socket.gethostname()
        if tls := self.credentials["tls"]:
            own = [(tls["private_key"].encode(), tls["certificate"].encode())]
            mutual = grpc.ssl_server_credentials(own, tls["authority"].encode(), require_client_auth=True)
            port = self.server.add_secure_port(f"{host}:{self.credentials['port']}", mutual)
        else:
            port = self.server.add_insecure_port(f"{host}:{self.credentials['port']}")
        add_LinkServiceServicer_to_server(self, self.server)
        await self.server.start()
        return f"{host}:{port}"

    async def Open(self, _frames, context):
        keys, metadata = await self.keys, dict(context.invocation_metadata())
        peer = metadata.get("quidpro-role")
        if peer not in keys or not secrets.compare_digest(keys[peer], metadata.get("quidpro-key", "")):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "not a member of this run")
        del keys[peer]
        await context.send_initial_metadata(())
        self.streams[peer].set_result(context)
        await self.closing.wait()

    async def connect(self, introductions):
        self.keys.set_result({link.peer: link.key for link in introductions if not link.address})
        for link in introductions:
            if link.address:
                self.channels.append(channel := dial(self.credentials, link.peer, link.address))
                call = LinkServiceStub(channel).Open(metadata=identity(self.credentials, link.key))
                await call.initial_metadata()
                self.streams[link.peer].set_result(call)
        for link in introductions:
            await self.streams[link.peer]

    async def send(self, peer, kind, frame, messages):
        self.traffic[self.role, peer, kind].update(messages=messages, frames=1, bytes=frame.ByteSize())
        await self.streams[peer].result().write(frame)

    async def receive(self, peer, epoch, step):
        frame = await self.streams[peer].result().read()
        if frame is grpc.aio.EOF:
            raise ConnectionError(f"the link to role {peer} closed")
        if (frame.epoch, frame.step) != (epoch, step):
            raise ValueError(f"role {peer} sent a frame out of turn")
        return frame

    async def close(self):
        self.closing.set()
        for channel in self.channels:
            await channel.close()
        await self.server.stop(grace=1)


class Player:
    """Arrays are flat lists here, in the order [step, seed, episode]."""

    def __init__(self, assignment, links):
        plan, self.links = json.loads(assignment.plan), links
        self.run, self.game = plan["run"], plan["game"]
        if self.run["protocol"]["name"] not in ("none", "mate") or self.game["local_neighbours"]:
            raise ValueError("this agent speaks `none` and `mate`, in games where everyone is within reach")
        self.peers = [peer for peer in plan["links"][links.role] if peer != "env"]
        self.seeds = range(assignment.first_seed, assignment.first_seed + assignment.seeds)
        self.batch = len(self.seeds) * self.run["episodes"]

    async def play(self, epoch):
        steps, window = self.game["steps"], self.run["network"]["window"]
        window = steps if window == "episode" else window
        # Drawn from the epoch, so that there is no state to save and a replayed epoch is the same.
        dice = [random.Random(f"{seed}/{self.links.role}/{epoch}") for seed in self.seeds]
        self.sent = {kind: [0] * len(self.seeds) for kind in ("request", "response")}
        rewards = [0.0] * (steps * self.batch)
        self.running = self.batch
        await self.observe(epoch, 0)
        for step in range(steps):
            await self.act(epoch, step, dice)
            frame = await self.observe(epoch, step + 1)
            reward = struct.unpack(f"<{self.batch}f", frame.observation.reward)
            rewards[step * self.batch : (step + 1) * self.batch] = reward
            if self.run["protocol"]["name"] == "mate" and (frame.last or (step + 1) % window == 0):
                first = step - step % window
                await self.bargain(epoch, first, rewards[first * self.batch : (first + window) * self.batch])
            if frame.last:
                break
        return self.report(epoch)

    async def observe(self, epoch, step):
        frame = await self.links.receive("env", epoch, step)
        self.links.traffic["env", self.links.role, "observation"].update(delivered=self.running)
        self.running -= sum(frame.observation.terminated + frame.observation.truncated)
        return frame

    async def act(self, epoch, step, dice):
        count = self.game["action_counts"][int(self.links.role)]
        actions = [die.randrange(count) for die in dice for _ in range(self.run["episodes"])]
        action = play.Action(action=struct.pack(f"<{self.batch}i", *actions))
        await self.links.send(
            "env", "action", play.Frame(epoch=epoch, step=step, action=action), self.running
        )

    async def bargain(self, epoch, step, rewards):
        offers = [self.run["protocol"]["token"] if reward > 0 else None for reward in rewards]
        requests = await self.exchange("request", epoch, step, dict.fromkeys(self.peers, offers))
        await self.exchange("response", epoch, step, requests)

    async def exchange(self, kind, epoch, step, outgoing):
        """One round. For each peer there is a list of slots, with None in those that are empty."""
        for peer, slots in outgoing.items():
            filled = [place for place, value in enumerate(slots) if value is not None]
            for place in filled:
                self.sent[kind][place % self.batch // self.run["episodes"]] += 1
            frame = play.Frame(epoch=epoch, step=step, messages=pack(kind, slots))
            await self.links.send(peer, kind, frame, len(filled))
        incoming = {}
        for peer, slots in outgoing.items():
            incoming[peer] = unpack((await self.links.receive(peer, epoch, step)).messages, len(slots))
            arrived = sum(value is not None for value in incoming[peer])
            self.links.traffic[peer, self.links.role, kind].update(delivered=arrived)
        return incoming

    def report(self, epoch):
        report = control.Report(epoch=epoch)
        report.figures.add(name="messages", values=map(sum, zip(*self.sent.values(), strict=True)))
        if self.run["protocol"]["name"] == "mate":
            for kind, counts in self.sent.items():
                report.figures.add(name=f"messages_{kind}", values=counts)
        for (sender, receiver, kind), counts in self.links.traffic.items():
            report.traffic.add(sender=sender, receiver=receiver, kind=kind, **counts)
        self.links.traffic.clear()
        return report


def pack(kind, slots):
    values = [value for value in slots if value is not None]
    present = bytearray((len(slots) + 7) // 8)
    for place, value in enumerate(slots):
        present[place // 8] |= (value is not None) << (7 - place % 8)
    return play.Messages(
        kind=kind,
        present=bytes(present) if 0 < len(values) < len(slots) else b"",
        values=struct.pack(f"<{len(values)}f", *values),
        type=play.VALUE_TYPE_FLOAT32,
    )


def unpack(messages, slots):
    values, present = (value for (value,) in struct.iter_unpack("<f", messages.values)), messages.present
    if not present:
        return list(values) or [None] * slots
    return [next(values) if present[place // 8] >> (7 - place % 8) & 1 else None for place in range(slots)]


class Attempt:
    """One stream to the orchestrator, from Hello to Dismissal."""

    def __init__(self, credentials):
        self.credentials, self.links = credentials, Links(credentials)
        self.news, self.orders = asyncio.Queue(), asyncio.Queue()

    async def attend(self):
        """Returns whether to join again."""
        self.tell(hello=control.Hello(version=VERSION, pid=os.getpid(), host=socket.gethostname()))
        address, tasks, rejoin = await self.links.listen(), [], False
        async with dial(self.credentials, "orchestrator", self.credentials["control"]) as channel:
            join = ControlServiceStub(channel).Join
            async for order in join(
                self.outgoing(), metadata=identity(self.credentials, self.credentials["key"])
            ):
                match order.WhichOneof("body"):
                    case "assignment":
                        jobs = (self.beat(order.assignment), self.train(order.assignment, address))
                        tasks = [asyncio.create_task(job) for job in jobs]
                    case "introductions" | "advance":
                        self.orders.put_nowait(order)
                    case "save":
                        self.tell(saved=control.Saved(epoch=order.save.epoch))
                    case "dismissal":
                        # Leaving the channel hangs up.
                        rejoin = order.dismissal.rejoin
                        break
        for task in tasks:
            task.cancel()
        await self.links.close()
        return rejoin

    async def train(self, assignment, address):
        try:
            player, until = Player(assignment, self.links), 0
            self.tell(ready=control.Ready(address=address))
            await self.links.connect((await self.orders.get()).introductions.links)
            self.tell(linked=control.Linked())
            for epoch in range(assignment.epoch + 1, player.run["epochs"] + 1):
                while epoch > until:
                    until = (await self.orders.get()).advance.until
                self.tell(report=await player.play(epoch))
        except Exception as error:
            broken = (ConnectionError, grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
            cause = f"role {self.credentials['worker']}: {error}"
            self.tell(failure=control.Failure(cause=cause, recoverable=isinstance(error, broken)))

    async def beat(self, assignment):
        while True:
            await asyncio.sleep(json.loads(assignment.plan)["run"]["timeout_s"] / 8)
            self.tell(heartbeat=control.Heartbeat())

    def tell(self, **body):
        self.news.put_nowait(control.News(**body))

    async def outgoing(self):
        while True:
            yield await self.news.get()


async def main(credentials):
    credentials = json.loads(Path(credentials).read_text())
    while await Attempt(credentials).attend():
        print("joining again")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
