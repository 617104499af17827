"""Frames, bytes, seals and segments, against what a proxy and `ss` saw of the same run."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from orchestrator.runtime import attempt
from orchestrator.storage.results import Run
from quidpro.addresses import split_address
from quidpro.settings.transport import PASSWORD_VARIABLE
from quidpro.transports.seals import SEAL_BYTES
from tests.support.brokers import LOGIN, mosquitto, needs_mosquitto, proxy
from tests.support.failures import FaultInjector, play, summary_of

pytestmark = [
    pytest.mark.usefixtures("fork_server"),
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells"),
]

RUN = "game.steps=60 episodes=10 epochs=1 learner.hidden=8"


def socket_bytes(run):
    return {(row["sender"], row["receiver"]): row["bytes"] for row in run.summary["socket_bytes"]}


def grpc_message_sizes(stream):
    """Reads one direction of an HTTP/2 connection (RFC 9113), and the gRPC messages in its DATA frames."""
    stream, data, sizes = stream.removeprefix(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), b"", []
    while stream:
        end = 9 + int.from_bytes(stream[:3])
        data += stream[9:end] if stream[3] == 0 else b""
        stream = stream[end:]
    while data:
        sizes.append(int.from_bytes(data[1:5]))
        data = data[5 + sizes[-1] :]
    return sizes


def mqtt_publishes(stream):
    """The topic and payload size of each PUBLISH in one direction of an MQTT 3.1.1 connection."""
    while stream:
        start = next(place for place in range(2, 6) if stream[place - 1] < 128)
        end = start + sum((byte & 127) << 7 * place for place, byte in enumerate(stream[1:start]))
        if stream[0] >> 4 == 3:
            payload = start + 2 + int.from_bytes(stream[start : start + 2])
            yield stream[start + 2 : payload].decode(), end - payload
        stream = stream[end:]


def run_with_a_relayed_link(words, folder, monkeypatch):
    """Agent 1 calls agent 0 through the proxy, which it knows by name. Returns what passed each way."""
    introduce, ports = attempt._introductions, []
    with proxy(lambda: ports[0]) as (port, connections):

        def divert(plan, ready):
            introductions = introduce(plan, ready)
            (link,) = (link for link in introductions["1"].links if link.peer == "0")
            ports.append(split_address(link.address)[1])
            link.address = f"localhost:{port}"
            return introductions

        monkeypatch.setattr(attempt, "_introductions", divert)
        run = Run(play(words, folder))
    ((there, back),) = connections
    return run, {("1", "0"): there, ("0", "1"): back}


def test_a_proxy_on_a_grpc_link_confirms_frames_bytes_and_socket_bytes(tmp_path, monkeypatch):
    run, streams = run_with_a_relayed_link(RUN, tmp_path, monkeypatch)
    counted = run.traffic.groupby(["sender", "receiver"])[["frames", "bytes"]].sum()
    for link, stream in streams.items():
        sizes = grpc_message_sizes(stream)
        assert counted.loc[link].tolist() == [len(sizes), sum(sizes)]
        assert socket_bytes(run)[link] == pytest.approx(len(stream), rel=0.02)
    assert socket_bytes(run).keys() == set(counted.index)


def test_socket_bytes_include_tls(tmp_path, monkeypatch):
    run, streams = run_with_a_relayed_link(f"{RUN} control.tls=true", tmp_path, monkeypatch)
    assert [stage["tls"] for stage in run.summary["measured_with"]] == [True]
    for link, stream in streams.items():
        assert stream.startswith(b"\x16\x03")
        assert socket_bytes(run)[link] == pytest.approx(len(stream), rel=0.02)


@needs_mosquitto
def test_a_proxy_before_the_broker_confirms_frames_bytes_and_socket_bytes(tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, LOGIN[1])
    with mosquitto(tmp_path) as (_, broker_port), proxy(lambda: broker_port) as (port, connections):
        words = f"{RUN} agents=3 transport=mqtt mqtt.url=mqtt://127.0.0.1:{port} mqtt.username={LOGIN[0]}"
        run = Run(play(words, tmp_path / "run"))
    seen, frames, published = {}, {}, Counter()
    for up, down in connections:
        *root, role, _ = next(mqtt_publishes(up))[0].split("/")
        broker = "broker:env" if root[-1] == "env" else "broker"
        seen |= {(role, broker): len(up), (broker, role): len(down)}
        for link, stream in {(role, "broker"): up, ("broker", role): down}.items():
            published[link] += sum(size for _, size in mqtt_publishes(stream))
            # A publish for all has a seal for each of the two peers. An empty one only tests the broker.
            frames.setdefault(link, []).extend(
                size - SEAL_BYTES * (1 + topic.endswith("/all"))
                for topic, size in mqtt_publishes(stream)
                if size
            )
    counted = run.traffic.query("frames > 0").groupby(["sender", "receiver"])[["frames", "bytes"]].sum()
    assert counted.T.to_dict("list") == {link: [len(sizes), sum(sizes)] for link, sizes in frames.items()}
    assert socket_bytes(run) == pytest.approx(seen, rel=0.02)
    seals = run.traffic.groupby(["sender", "receiver"])["seal_bytes"].sum()
    assert {link: seals[link] + sum(sizes) for link, sizes in frames.items()} == published


def ask_ss(connection):
    """The counters of one connection, such as `segs_out`."""
    ports = f"sport = :{connection.laddr.port} and dport = :{connection.raddr.port}"
    text = subprocess.run(["ss", "-tinH", ports], capture_output=True, text=True, check=True).stdout
    return Counter({name: int(count) for name, count in re.findall(r"([a-z_]+):(\d+)\b", text)})


class SsReader(FaultInjector):
    """Reads the roles' connections after the last checkpoint, while they are still open."""

    def saved(self, totals):
        self.counts = Counter()
        pids = {role: process["pid"] for role, process in summary_of(self.folder)["roles"].items()}
        connections = [
            (owner, connection)
            for owner, pid in (pids | {"orchestrator": os.getpid()}).items()
            for connection in psutil.Process(pid).net_connections("tcp")
            if connection.raddr
        ]
        owners = {(one.laddr.port, one.raddr.port): owner for owner, one in connections}
        for role, connection in connections:
            other = owners.get((connection.raddr.port, connection.laddr.port), "broker")
            if "orchestrator" not in (role, other):
                told = ask_ss(connection)
                self.counts[role, other, "bytes"] += told["bytes_sent"] - told["bytes_retrans"]
                self.counts[role, other, "segments"] += told["segs_out"]
                if other == "broker":
                    self.counts[other, role, "bytes"] += told["bytes_received"]
                    self.counts[other, role, "segments"] += told["segs_in"]


@pytest.mark.skipif(not shutil.which("ss") and not os.environ.get("CI"), reason="ss is not installed")
@pytest.mark.parametrize("transport", ["grpc", pytest.param("mqtt", marks=needs_mosquitto)])
def test_socket_bytes_and_segments_agree_with_ss(tmp_path, transport):
    reader, counts = SsReader(), Counter()
    run = Run(play(f"game.steps=200 epochs=1 learner.hidden=8 transport={transport}", tmp_path, reader))
    for row in run.summary["socket_bytes"]:
        sender, receiver = (row[end].removesuffix(":env") for end in ("sender", "receiver"))
        counts.update({(sender, receiver, name): row[name] for name in ("bytes", "segments")})
    assert len(counts) == 12 and min(counts.values()) > 100
    assert counts == pytest.approx(reader.counts, rel=0.02)
