"""Every layer of the cost of one episode, worked by hand.

Three MATE agents play two steps. Agent 0 gains in the first, so it sends both peers a request, and both
respond. Nobody else gains, and so all other frames between peers are empty.

In protobuf, a small number or a flag takes 2 bytes, and is left out if it is 0. Bytes, text and a frame's
body take 2 more than their length. So every frame has 2 for its epoch and 2 for its body, and from step 1
on 2 for its step. A value is a float32 or an int32: 4 bytes of payload, and 6 in a frame.
"""

import sys

import pandas as pd
import pytest

from orchestrator.analysis.terminal import show_results
from orchestrator.analysis.traffic import by_kind, by_link
from orchestrator.storage.results import Run
from tests.support.brokers import needs_mosquitto
from tests.support.failures import play
from tests.support.scripted import script

pytestmark = pytest.mark.usefixtures("fork_server")

EPISODE = script(rewards=[[1, -1], [-1, -1], [-1, -1]], values=[[0, 0, 0]] * 3, gamma=1)
WORDS = f"{EPISODE} agents=3 protocol=mate epochs=1 episodes=1 timeout_s=600"

COLUMNS = ["messages", "payload_bytes", "frames", "empty_frames", "bytes", "seal_bytes"]
OVER_GRPC = {
    # 6 links × 2 steps. An empty frame is 2 + 2 + 9 for "request" = 13 bytes, or 15 in step 1.
    "request": [2, 2 * 4, 12, 10, 6 * (13 + 15) + 2 * 6, 0],
    "response": [2, 2 * 4, 12, 10, 6 * (14 + 16) + 2 * 6, 0],
    # 3 agents × 3 frames, each with an observation and a reward: 2 + 2 + 6 + 6 = 16 bytes, then 18.
    # The final one has 2 more for `last` and 3 for `truncated`.
    "observation": [9, 9 * (4 + 4), 9, 0, 3 * (16 + 18 + 23), 0],
    "action": [6, 6 * 4, 6, 0, 3 * (10 + 12), 0],
}
OVER_MQTT = {
    # 3 agents × 2 steps are published once for both peers, with two seals of 8 bytes, and come down twice.
    "request": [2, 8, 6 + 12, 5 + 10, 90 + 180, 18 * 16],
    # All others go up and down once, with one seal.
    "response": [2, 8, 2 * 12, 2 * 10, 2 * 192, 24 * 8],
    "observation": [9, 72, 2 * 9, 0, 2 * 171, 18 * 8],
    "action": [6, 24, 2 * 6, 0, 2 * 66, 12 * 8],
}


def counted(run, columns=COLUMNS):
    return by_kind(run)[columns].T.to_dict("list")


def test_over_grpc(tmp_path, capsys):
    run = Run(play(WORDS, tmp_path))
    assert counted(run) == OVER_GRPC
    assert run.metrics["payload_bytes"].tolist() == [16]
    links = run.traffic.set_index(["sender", "receiver", "kind"])[COLUMNS]
    assert links.loc["0", "2", "request"].tolist() == [1, 4, 2, 1, 13 + 6 + 15, 0]
    assert links.loc["2", "0", "request"].tolist() == [0, 0, 2, 2, 13 + 15, 0]

    show_results(run)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "request 2 8 bytes 12 10 180 bytes" in lines
    # Peers: (180 + 192) / 16. The server: (171 + 66) / 96.
    assert "frames 372 bytes 23.2 237 bytes 2.5" in lines
    assert any(line.startswith("Measured with grpc without TLS, launcher=local") for line in lines)


@needs_mosquitto
def test_over_mqtt(tmp_path):
    run = Run(play(f"{WORDS} transport=mqtt mqtt.broker=mosquitto", tmp_path))
    assert counted(run) == OVER_MQTT
    assert by_link(run).loc["peers", ["payload_bytes", "bytes", "seal_bytes"]].tolist() == [16, 654, 480]
    if sys.platform == "linux":
        # Each agent gets a CONNACK of 4 bytes, and a SUBACK of 7 for its three topics. A PUBLISH adds 4 bytes
        # and its topic, which is quidpro/<12 characters>/0/all (26) or .../0/1 (24), to its frame and seals.
        requests, responses = 12 * (4 + 26 + 16) + 180, 12 * (4 + 24 + 8) + 192
        sockets = pd.DataFrame(run.summary["socket_bytes"]).groupby("sender")["bytes"].sum()
        assert sockets["broker"] == 3 * (4 + 7) + requests + responses


def test_in_memory(tmp_path):
    run = Run(play(f"{WORDS} transport=memory", tmp_path))
    assert counted(run, COLUMNS[:4]) == {kind: counts[:4] for kind, counts in OVER_GRPC.items()}
    assert run.metrics["payload_bytes"].tolist() == [16]
    assert by_link(run)[["bytes", "socket_bytes", "segments"]].isna().all(axis=None)


def test_seeds_that_are_split_among_workers_add_up(tmp_path):
    run = Run(play(f"{WORDS} transport=memory seeds=3", tmp_path, cores=2))
    assert by_kind(run)["payload_bytes"].to_dict() == {kind: 3 * row[1] for kind, row in OVER_GRPC.items()}
    assert run.metrics["payload_bytes"].tolist() == [16] * 3
    assert run.traffic["empty_frames"].isna().all()
