"""Workers that are someone else's program: the example, and some that break the wire protocol."""

import ast
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from orchestrator.analysis.traffic import by_link
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.storage.results import Run
from orchestrator.worker.credential_files import read_credentials
from quidpro.errors import RunFailed
from quidpro.v1 import control_pb2 as pb
from quidpro.wire import channels
from tests.support.failures import TINY, FaultInjector, play, results_of, summary_of
from tests.support.runs import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "foreign_agent.py"


def credentials_of(folder, worker):
    wait_until((file := folder / "credentials" / f"{worker}.json").exists)
    return file


def test_the_example_agent_uses_only_grpc_and_the_stubs():
    nodes = list(ast.walk(ast.parse(EXAMPLE.read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name for name in modules - sys.stdlib_module_names if not name.startswith("quidpro.v1")} == {
        "grpc"
    }


@pytest.mark.parametrize("words", ["network.window=3 control.tls=true", "network.window=1"])
def test_the_example_agent_plays_a_run_and_goes_through_a_recovery(fork_server, tmp_path, words):
    def replace_the_server(run):
        children["env"].kill()

    def start(role):
        children[role] = fork_server.fork(all_credentials[role], tmp_path / f"{role}.log")

    class Keeper(FaultInjector):
        def notice(self, text):
            if "(recovery " in text:
                start("env")

    children, folder = {}, tmp_path / "run"
    # In the middle, it both calls a peer and is called by one.
    words += f" {TINY} game.size=3 protocol=mate agents=3 seeds=2 epochs=9 launcher=manual checkpoint_s=0"
    with shared_fork_server() as fork_server, ThreadPoolExecutor() as pool:
        run = pool.submit(play, words, folder, Keeper({2: replace_the_server}))
        all_credentials = {role: read_credentials(credentials_of(folder, role)) for role in ("env", "0", "2")}
        for role in all_credentials:
            start(role)
        joiner = subprocess.run(
            [sys.executable, EXAMPLE, credentials_of(folder, "1")], capture_output=True, text=True
        )
        assert (joiner.returncode, joiner.stdout) == (0, "joining again\n"), joiner.stderr
        run.result()
    traffic = pd.read_csv(folder / "traffic.csv", dtype={"sender": str})
    assert traffic["messages"].equals(traffic["delivered"])
    assert traffic.query("sender == '1'").groupby("kind")["messages"].sum().gt(0).to_dict() == dict.fromkeys(
        ["action", "request", "response"], True
    )
    between_peers = traffic.query("kind in ['request', 'response']")["messages"].sum()
    assert pd.read_csv(folder / "metrics.csv")["messages"].sum() == between_peers


def report(epoch=1, **fields):
    return pb.News(report=pb.Report(**{"epoch": epoch, "figures": [{"name": "x", "values": [0]}]} | fields))


def saved(state, epoch=1):
    return [report(), pb.News(saved=pb.Saved(epoch=epoch, state=state))]


def tensors(name, *shape):
    return safetensors.numpy.save({name: np.zeros(shape)})


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([b"\xff\xff\xff"], "lost its connection"),
        ([pb.News()], "sent News with no body"),
        ([report(2)], "a Report of epoch 2, where that of epoch 1 was due"),
        ([report(figures=[{"name": "x", "values": [1, 2]}])], "2 values of the figure 'x' for 1 seed"),
        ([report(figures=[{"name": "epoch", "values": [1]}])], "cannot be a column"),
        ([report(traffic=[{"sender": "7", "receiver": "8"}])], "link from '7' to '8', not its own"),
        ([report(traffic=[{"receiver": "0", "messages_by_seed": [1, 2]}])], "do not fit 1 seed"),
        ([report(waits=[{"role": "0", "seconds": b"abc"}])], "not finite float32"),
        (saved(b"", epoch=9), "its state after epoch 9"),
        (saved(b"not tensors"), "not safetensors"),
        (saved(tensors("7/weights", 1)), "does not begin with its role"),
        (saved(tensors("0/weights", 3, 1)), "first axis is not the seed"),
    ],
)
def test_a_malformed_answer_ends_the_run_with_its_sender_named(tmp_path, script, reason):
    opening = [pb.News(hello=pb.Hello(version=1)), pb.News(ready=pb.Ready()), pb.News(linked=pb.Linked())]
    outgoing = queue.Queue()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(play, f"{TINY} epochs=1 transport=memory launcher=manual recoveries=0", tmp_path)
        credentials = read_credentials(credentials_of(tmp_path, "share-0"))
        with grpc.insecure_channel(credentials.control, [("grpc.enable_http_proxy", 0)]) as channel:
            for news in (*opening, *script):
                outgoing.put(news if isinstance(news, bytes) else news.SerializeToString())
            join = channel.stream_stream("/quidpro.v1.ControlService/Join")
            call = join(
                iter(outgoing.get, None), metadata=channels.identify(credentials.worker, credentials.key)
            )
            failure = run.exception()
            outgoing.put(None)
            call.cancel()
    assert (
        isinstance(failure, RunFailed) and str(failure).startswith("role share-0 ") and reason in str(failure)
    )
    assert not list((tmp_path / "checkpoints").iterdir())


def test_a_worker_that_cannot_obey_an_order_reports_why(fork_server, tmp_path, monkeypatch):
    # Asks for the state after an epoch that no worker has played.
    monkeypatch.setattr("orchestrator.runtime.attempt.pb.Save", lambda epoch: {"epoch": 99})
    with pytest.raises(RunFailed, match="KeyError: 99"):
        play(f"{TINY} epochs=1 timeout_s=3600 transport=memory", tmp_path)
    assert summary_of(tmp_path)["status"] == "failed"


def play_with_guests(folder, words, joiners, example):
    """Three MATE agents, of which `joiners` are that program."""
    words += f" {TINY} game.size=3 protocol=mate agents=3 epochs=3 launcher=manual"
    with shared_fork_server() as fork_server, ThreadPoolExecutor() as pool:
        run = pool.submit(play, words, folder)
        for role in {"env", "0", "1", "2"} - set(joiners):
            fork_server.fork(read_credentials(credentials_of(folder, role)), folder.with_name(f"{role}.log"))
        for joiner in [
            subprocess.Popen([sys.executable, example, credentials_of(folder, g)]) for g in joiners
        ]:
            assert joiner.wait() == 0
        return run.result()


@pytest.fixture
def reticent(tmp_path):
    """The example, with nothing in its reports but the epoch."""
    (path := tmp_path / "reticent.py").write_text(
        EXAMPLE.read_text().replace("return self.report(epoch)", "return control.Report(epoch=epoch)")
    )
    return path


def test_an_agent_that_reports_nothing_is_counted_by_the_other_ends(fork_server, tmp_path, reticent):
    told, untold = (play_with_guests(tmp_path / one.stem, "seeds=2", "1", one) for one in (EXAMPLE, reticent))
    assert results_of(untold) == results_of(told)
    # The example reports no payload either. Each of MATE's messages is one float32.
    run = Run(untold)
    assert run.metrics["payload_bytes"].tolist() == (4 * run.metrics["messages"]).tolist()
    assert by_link(run)["payload_bytes"]["peers"] == run.metrics["payload_bytes"].sum()
    assert run.traffic.notna().all(axis=None) and not run.warnings
    assert sys.platform != "linux" or by_link(run).notna().all(axis=None)


def test_silent_agents_that_have_no_link_to_each_other_are_counted(fork_server, tmp_path, reticent):
    run = Run(play_with_guests(tmp_path / "run", "seeds=2 network.topology=star", "12", reticent))
    assert run.metrics["payload_bytes"].sum(skipna=False) == by_link(run)["payload_bytes"]["peers"] > 0


def test_a_count_that_nobody_knows_is_left_empty(fork_server, tmp_path, reticent):
    run = Run(play_with_guests(tmp_path / "run", "", "12", reticent))
    assert run.metrics[["messages", "payload_bytes"]].isna().all(axis=None)
    assert run.traffic[["frames", "bytes"]].gt(0).all(axis=None)
    assert "did not report its messages" in run.warnings[0]


def test_the_payload_between_two_agents_that_count_none_is_left_empty(fork_server, tmp_path):
    run = Run(play_with_guests(tmp_path / "run", "", "12", EXAMPLE))
    assert run.metrics["messages"].notna().all() and run.metrics["payload_bytes"].isna().any()
    unknown = run.traffic[run.traffic["payload_bytes"].isna()]
    assert set(unknown["sender"] + unknown["receiver"]) == {"12", "21"}
    assert by_link(run).loc["peers", ["payload_bytes", "socket_bytes"]].isna().all()
