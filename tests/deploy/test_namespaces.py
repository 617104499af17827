"""Every role on a host of its own: network namespaces on a bridge, which has no way out."""

import subprocess

import pytest

from orchestrator.worker.credential_files import read_credentials
from tests.deploy.commands import LONG, MARKS, assert_same_as_local, has_trained, inside
from tests.support.failures import summary_of
from tests.support.runs import QUIDPRO

pytestmark = MARKS
ROLES = ["env", "0", "1"]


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


@pytest.mark.parametrize("partition", [False, True])
def test_roles_on_separate_hosts_give_the_local_result(fork_server, hosts, start, tmp_path, partition):
    folder = tmp_path / "run"
    words = f"run {LONG} timeout_s=10 launcher=manual control.host=192.0.2.1 --out run".split()
    run = start(*inside(hosts["orchestrator"]), *QUIDPRO, *words)
    run.says("quidpro join run/credentials/1.json")
    files = {role: folder / "credentials" / f"{role}.json" for role in ROLES}
    assert all(read_credentials(file).tls for file in files.values())
    guests = [start(*inside(hosts[role]), *QUIDPRO, "join", file) for role, file in files.items()]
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
    assert_same_as_local(folder, LONG)
