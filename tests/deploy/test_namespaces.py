"""Every role on a host of its own: network namespaces on a bridge, which has no way out."""

import subprocess

import pytest

from orchestrator.storage.checkpoints import Checkpoints
from orchestrator.worker.credential_files import read_credentials
from tests.deploy.commands import LONG, MARKS, assert_same_as_local, has_trained, inside
from tests.support.failures import play, summary_of
from tests.support.runs import QUIDPRO

pytestmark = MARKS
ROLES = ["env", "0", "1", "2"]


def ip(namespace, words):
    subprocess.run(["ip", "-n", namespace, *words.split()], check=True)


@pytest.fixture
def hosts(namespaces):
    hosts = {name: namespaces() for name in ["orchestrator", *ROLES, "switch"]}
    ip(hosts["switch"], "link add name wire up type bridge")
    for number, name in enumerate(["orchestrator", *ROLES], start=1):
        ip(hosts["switch"], f"link add to-{name} up master wire type veth peer name eth0 netns {hosts[name]}")
        ip(hosts[name], f"address add 192.0.2.{number}/24 dev eth0")
        ip(hosts[name], "link set eth0 up")
    return hosts


@pytest.fixture
def spread(hosts, start, tmp_path):
    """Starts a run into the folder `run`. Returns its command, and then those of its roles."""

    def spread(settings):
        words = f"run agents=3 {settings} launcher=manual control.host=192.0.2.1 --out run".split()
        run = start(*inside(hosts["orchestrator"]), *QUIDPRO, *words)
        run.says("quidpro join run/credentials/2.json")
        files = {role: tmp_path / "run" / "credentials" / f"{role}.json" for role in ROLES}
        assert all(read_credentials(file).tls for file in files.values())
        return run, *(start(*inside(hosts[role]), *QUIDPRO, "join", file) for role, file in files.items())

    return spread


@pytest.mark.parametrize("partition", [False, True])
def test_roles_on_separate_hosts_give_the_local_result(fork_server, hosts, spread, tmp_path, partition):
    folder = tmp_path / "run"
    run, *guests = spread(f"{LONG} timeout_s=10")
    run.until(has_trained(folder, 10))
    if partition:
        # Packets vanish, and neither side is told.
        ip(hosts["switch"], "link set to-1 nomaster")
        run.says("Waiting for these roles to come back")
        ip(hosts["switch"], "link set to-1 master wire")
    for command in (run, *guests):
        command.finish()
    causes = [recovery["cause"] for recovery in summary_of(folder)["recoveries"]]
    assert any("role 1 fell silent" in cause for cause in causes) == partition
    assert_same_as_local(folder, f"agents=3 {LONG}")


def step_ms(folder, steps):
    """Without the first epoch, in which the processes warm up."""
    totals = Checkpoints(folder / "checkpoints").latest(print).totals
    return 1e3 * (totals.train_seconds - totals.first_epoch_seconds) / (totals.epoch - 1) / steps


# The uplinks are filled by DCL's weights, by the server's observations, and by the headers of small frames.
@pytest.mark.parametrize(
    "case", ["protocol=dcl episodes=1", "protocol=si-mate", "protocol=si-mate episodes=1"]
)
def test_a_simulated_uplink_is_as_slow_as_a_real_one(fork_server, hosts, spread, tmp_path, case):
    # A checkpoint would cross the real uplinks too.
    settings = f"{case} game.steps=40 epochs=6 checkpoint_s=600"
    for role in ROLES:
        shaper = "qdisc add dev eth0 root tbf rate 1mbit burst 1600 limit 10mb"
        subprocess.run(["tc", "-n", hosts[role], *shaper.split()], check=True)
    for command in spread(settings):
        command.finish()
    play(f"agents=3 {settings} control.tls=true network.bandwidth_mbps=1", tmp_path / "simulated")
    real, simulated = (step_ms(tmp_path / name, 40) for name in ("run", "simulated"))
    print(f"{case}: a step takes {real:.1f} ms under tc, and {simulated:.1f} ms simulated")
    assert simulated == pytest.approx(real, rel=0.25)
