"""`launcher=ray` on two nodes, in a network namespace that has nothing but loopback."""

import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.deploy.commands import (
    LONG,
    MARKS,
    SHORT,
    Command,
    assert_same_as_local,
    has_trained,
    inside,
    write_own_code,
)
from tests.support.failures import summary_of
from tests.support.runs import QUIDPRO

pytestmark = MARKS


class Cluster:
    def __init__(self, namespace, home):
        self.prefix = inside(namespace)
        # Without this file Ray asks cloud metadata services where it is.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = os.environ | {
            "HOME": str(home),
            "RAY_TMPDIR": str(home),
            "RAY_worker_niceness": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        words = [*self.prefix, sys.executable, "-P", Path(__file__).with_name("ray_nodes.py"), home / "ray"]
        self.keeper = Command(
            words, home / "keeper.txt", env=self.environment, stdin=subprocess.PIPE, cwd=home
        )

    def states(self):
        return self.keeper.until(
            lambda: list(map(json.loads, re.findall(r"cluster (\{.*\})", self.keeper.output)))
        )

    def toggle_second_node(self):
        before = len(self.states())
        print(file=self.keeper.stdin, flush=True)
        self.keeper.until(lambda: len(self.states()) > before)


@pytest.fixture(scope="module")
def cluster(namespaces):
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed")
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        cluster = Cluster(namespaces(), Path(home))
        with cluster.keeper:
            yield cluster


@pytest.fixture
def on_ray(cluster, start):
    if len(cluster.states()[-1]["nodes"]) < 2:
        cluster.toggle_second_node()
    environment = cluster.environment | {"RAY_ADDRESS": cluster.states()[-1]["address"]}

    def on_ray(words, **variables):
        return start(*cluster.prefix, *QUIDPRO, *words.split(), "launcher=ray", env=environment | variables)

    return on_ray


def nodes_of(logs):
    return {node for log in logs for node in re.findall(r"on Ray node (\w+)", log.read_text())}


def test_agents_on_both_nodes_give_the_local_result(fork_server, cluster, on_ray, tmp_path):
    words = f"{SHORT} agents=3"
    on_ray(f"run {words} control.tls=true --out run").finish()
    assert nodes_of(tmp_path.glob("run/logs/[0-9].log")) == set(cluster.states()[-1]["nodes"])
    assert {role["exit_code"] for role in summary_of(tmp_path / "run")["roles"].values()} == {0}
    assert_same_as_local(tmp_path / "run", words)


def test_a_run_survives_the_loss_of_a_node(fork_server, cluster, on_ray, tmp_path):
    run = on_ray(f"run {LONG} ray.cpus=0.5 --out run")
    run.until(has_trained(tmp_path / "run", 10))
    cluster.toggle_second_node()
    run.finish()
    assert summary_of(tmp_path / "run")["recoveries"]
    assert_same_as_local(tmp_path / "run", LONG)


def test_a_sweep_of_the_users_own_code_uses_both_nodes(cluster, on_ray, tmp_path):
    words = f"{write_own_code(tmp_path)} epochs=2 episodes=2 transport=memory protocol=none,mate,si-mate"
    on_ray(f"sweep {words} --out sweep").finish()
    statuses = [summary_of(file.parent)["status"] for file in tmp_path.glob("sweep/*/summary.json")]
    assert statuses == ["done"] * 3
    assert nodes_of(tmp_path.glob("sweep/*/logs/*.log")) == set(cluster.states()[-1]["nodes"])


@pytest.mark.parametrize("command", ["run", "sweep protocol=mate,si-mate"], ids=["run", "sweep"])
def test_sigterm_saves_every_finished_epoch(on_ray, tmp_path, command):
    run = on_ray(f"{command} game.steps=4 episodes=2 epochs=100000 checkpoint_s=1000 --out out")
    folder = run.until(lambda: next(tmp_path.glob("out/**/metrics.csv"), None)).parent
    run.until(has_trained(folder))
    run.send_signal(signal.SIGTERM)
    output = run.finish(130)
    assert summary_of(folder)["status"] == "interrupted"
    assert summary_of(folder)["epochs"] >= 3 and any(folder.glob("checkpoints/*.safetensors"))
    # Ray's own handler prints a stack, as for a crash.
    assert "SIGTERM received" not in output


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("agents=4", "5 workers need 1 CPU each, and its 2 node(s) have 4 in all. Add nodes, lower ray.cpus"),
        ("ray.address=127.0.0.1:1", "Start one with `ray start --head`"),
    ],
)
def test_a_cluster_that_cannot_serve_says_what_to_do(on_ray, tmp_path, words, advice):
    (message,) = on_ray(f"run {words} --out run").finish(2).splitlines()
    assert advice in message
    assert not (tmp_path / "run").exists()


def test_a_missing_token_says_what_to_do(on_ray, tmp_path):
    output = on_ray("run", RAY_AUTH_TOKEN_PATH=str(tmp_path / "missing")).finish(2)
    assert "copy the head's ~/.ray/auth_token" in output


def test_a_cluster_that_does_not_grow_ends_the_wait(on_ray):
    output = on_ray("run ray.cpus=3 ray.autoscale=true ray.wait_s=2").finish(1)
    assert "Ray found no room for role env, 0, 1 in 2 s" in output
