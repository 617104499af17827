"""The rules that hold on every transport."""

import asyncio
import contextlib
import itertools

import pandas as pd
import pytest

from orchestrator.runtime.attempt import _introductions
from orchestrator.storage.results import Run
from quidpro.plugins.catalogue import locate
from quidpro.transports import TRANSPORTS
from quidpro.transports.base import TransportContext
from quidpro.v1 import control_pb2 as pb
from quidpro.wire.credentials import Credentials
from tests.support.brokers import broker_access, needs_mosquitto
from tests.support.failures import play
from tests.support.runs import metrics_bytes, plan_for

GRPC, MEMORY = pytest.param("transport=grpc", id="grpc"), pytest.param("transport=memory", id="memory")
MOSQUITTO = pytest.param("transport=mqtt mqtt.broker=mosquitto", id="mosquitto", marks=needs_mosquitto)
AMQTT = pytest.param("transport=mqtt mqtt.broker=amqtt", id="amqtt")
LOSSY = "agents=3 game.steps=8 episodes=3 seeds=2 epochs=2 learner.hidden=8 network.loss=0.2"
LINK = ["sender", "receiver", "kind"]


async def collect(mailbox, senders):
    if arrival := mailbox.expect(senders):
        await arrival
    return list(map(mailbox.take, senders))


@contextlib.asynccontextmanager
async def linked(words, logs):
    """Every role's transport in this process, with its links open."""
    plan = plan_for(words)
    async with broker_access(plan.run, logs) as access:
        context = TransportContext(plan, Credentials(worker="test", control="", key=""), "attempt", access)
        ends = {
            role: locate("transport", plan.run.transport, TRANSPORTS)(role, context) for role in plan.links
        }
        try:
            ready = {role: pb.Ready(address=await end.listen()) for role, end in ends.items()}
            introductions = _introductions(plan, ready)
            await asyncio.gather(*(end.connect(introductions[role].links) for role, end in ends.items()))
            yield ends
        finally:
            await asyncio.gather(*(end.close() for end in ends.values()))


@pytest.mark.parametrize("transport", [GRPC, MOSQUITTO, AMQTT, MEMORY])
async def test_a_link_carries_its_own_frames_whole_and_in_order(transport, tmp_path):
    async with linked(f"agents=4 network.topology=ring {transport}", tmp_path) as ends:
        # More frames than a seal's byte can number, and one that no socket buffer holds.
        for turn in range(100):
            shared = bytes(range(256)) * (2**15 if turn == 1 else 1)
            ends["0"].send(("1",), b"first %d" % turn)
            hops = ends["0"].send(("1", "3"), shared)
            ends["0"].send(("1",), b"last")
            ends["0"].send(("env",), b"action")
            ends["2"].send(("1",), b"other")
            assert await collect(ends["1"].mailbox, ("0", "2")) == [b"first %d" % turn, b"other"]
            assert [await collect(ends["1"].mailbox, ("0",)) for _ in range(2)] == [[shared], [b"last"]]
            assert await collect(ends["3"].mailbox, ("0",)) == [shared]
            assert await collect(ends["env"].mailbox, ("0",)) == [b"action"]
        assert tuple(hops) == (("broker",) if "mqtt" in transport else ("1", "3"))


@pytest.fixture(scope="module")
def played(fork_server, tmp_path_factory):
    """Plays any settings once for the whole module."""
    runs, numbers, folder = {}, itertools.count(), tmp_path_factory.mktemp("transports")

    def played(words):
        if words not in runs:
            runs[words] = Run(play(words, folder / str(next(numbers))))
        return runs[words]

    return played


def messages(run):
    return run.traffic.query("messages > 0").set_index(LINK)[
        ["messages", "delivered", "dropped", "payload_bytes"]
    ]


@pytest.mark.parametrize("transport", [GRPC, MOSQUITTO, AMQTT])
def test_results_and_message_counts_do_not_depend_on_the_transport(played, transport):
    run, in_memory = played(f"{LOSSY} {transport}"), played(f"{LOSSY} transport=memory")
    assert metrics_bytes(run) == metrics_bytes(in_memory)
    pd.testing.assert_frame_equal(messages(run), messages(in_memory))


@pytest.mark.parametrize("transport", [GRPC, MOSQUITTO, AMQTT, MEMORY])
def test_every_message_is_delivered_or_dropped(played, transport):
    traffic = played(f"{LOSSY} {transport}").traffic
    assert (traffic["messages"] == traffic["delivered"] + traffic["dropped"]).all()
    assert (traffic.query("kind == 'improvement' and messages > 0")["dropped"] > 0).sum() == 6


@needs_mosquitto
@pytest.mark.parametrize(
    "words",
    [
        "game=public-goods agents=3 protocol=dcl deviants.0=two-faced",
        "game=public-goods agents=3 protocol=mediator",
        "game=harvest agents=3 game.steps=6 protocol=mate network.topology=star network.window=4",
    ],
)
def test_a_broker_serves_commitments_third_parties_and_changing_neighbours(played, words):
    words += " epochs=2 episodes=4"
    assert metrics_bytes(played(f"{words} transport=mqtt")) == metrics_bytes(
        played(f"{words} transport=memory")
    )


@needs_mosquitto
def test_a_frame_for_all_neighbours_is_published_once_and_delivered_to_each(played):
    hub = played(f"{LOSSY} {MOSQUITTO.values[0]}").traffic.set_index(LINK)
    mesh = played(f"{LOSSY} transport=grpc").traffic.set_index(LINK)
    assert hub["frames"]["0", "broker", "improvement"] == mesh["frames"]["0", "1", "improvement"] == 16
    assert hub["frames"]["0", "broker", "response"] == hub["frames"]["broker", "0", "improvement"] == 32
    assert hub["frames"]["0", "1", "improvement"] == 0
    heard = mesh["bytes"]["1", "0", "request"] + mesh["bytes"]["2", "0", "request"]
    assert hub["bytes"]["broker", "0", "request"] == heard


def test_memory_leaves_bytes_empty(played):
    run = played(f"{LOSSY} transport=memory")
    assert run.traffic["bytes"].isna().all() and run.summary["socket_bytes"] == []
