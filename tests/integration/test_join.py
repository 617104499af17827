"""`launcher=manual` and `quidpro join`, and what the other launchers check or pack before they start."""

import asyncio
import contextlib
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.launchers import user_code
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.launchers.manual import ManualLauncher
from orchestrator.runtime.runner import Runner
from orchestrator.worker.credential_files import (
    decode,
    encode,
    read_credentials,
    take_credentials,
    write_credentials,
)
from orchestrator.worker.remote_worker import with_own_address
from quidpro.addresses import join_address, split_address
from quidpro.errors import BadInput, RunFailed
from quidpro.wire.certificates import issue
from quidpro.wire.credentials import Credentials
from tests.support.failures import TINY, FaultInjector, results_of
from tests.support.runs import metrics_bytes, plan_for, quidpro, wait_until


def credentials_for(worker="0", **fields):
    return Credentials(worker=worker, **{"control": "127.0.0.1:1", "key": "the-secret"} | fields)


def fork_agents(credentials):
    """As `quidpro join` would, without an import of torch for each."""
    with shared_fork_server() as fork_server:
        for role in "01":
            fork_server.fork(
                read_credentials(credentials / f"{role}.json"), credentials.parent / f"{role}.log"
            )


def test_roles_joined_by_hand_over_tls_give_the_local_result(train, tmp_path):
    folder = tmp_path / "my credentials"
    with ThreadPoolExecutor() as pool:
        control = {"tls": True, "credentials": str(folder), "wait_s": 170}
        running = pool.submit(train, f"{TINY} launcher=manual recoveries=0", control=control)
        wait_until((folder / "1.json").exists)
        lost = json.loads((folder / "env.json").read_text())
        lost["tls"] = issue(["env"])["env"].model_dump()
        refused = quidpro("join", "-", input=json.dumps(lost))
        fork_agents(folder)
        joiner = quidpro("join", folder, "--roles", "env")
        run = running.result()
    assert refused.returncode == 1
    assert "cannot join the run" in refused.stderr
    assert "CERTIFICATE_VERIFY_FAILED" in refused.stderr
    assert joiner.returncode == 0, joiner.stderr
    assert metrics_bytes(run) == metrics_bytes(train(TINY))


async def test_a_role_whose_connection_breaks_joins_again(fork_server, tmp_path):
    folder, ends = tmp_path / "run", []

    async def carry(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def relay(reader, writer):
        onward_reader, onward_writer = await asyncio.open_connection(*split_address(env.control))
        ends.append(writer)
        await asyncio.gather(carry(reader, onward_writer), carry(onward_reader, writer))

    words = f"{TINY} epochs=12"
    cut = FaultInjector({2: lambda _: ends[0].transport.abort()})
    running = asyncio.create_task(Runner(plan_for(f"{words} launcher=manual"), folder, [cut]).run())
    await asyncio.to_thread(wait_until, (folder / "credentials/1.json").exists)
    env = read_credentials(folder / "credentials/env.json")
    fork_agents(folder / "credentials")
    async with await asyncio.start_server(relay, "127.0.0.1") as server:
        relayed = env.model_copy(update={"control": join_address(*server.sockets[0].getsockname())})
        joiner = await asyncio.to_thread(quidpro, "join", write_credentials(relayed, tmp_path))
        assert joiner.returncode == 0, joiner.stderr
        await running
    assert "left the run" in joiner.stderr
    assert results_of(folder) == results_of(await Runner(plan_for(words), tmp_path / "undisturbed").run())


def test_a_role_that_nobody_starts_ends_a_run_with_a_deadline(train):
    with pytest.raises(RunFailed, match="did not join in"):
        train("launcher=manual control.wait_s=0.1 recoveries=0")


def test_each_role_in_a_folder_goes_to_one_taker(tmp_path):
    roles = list(map(str, range(20)))
    with ThreadPoolExecutor(len(roles)) as pool:
        taken = pool.map(lambda _: take_credentials(tmp_path, "[0-9]*", 0), roles)
        for role in ["env", *roles]:
            write_credentials(credentials_for(role), tmp_path)
        assert sorted(credentials.worker for credentials in taken) == sorted(roles)
    assert [file.name for file in tmp_path.iterdir()] == ["env.json"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_credentials_survive_an_editor(encoding):
    saved = json.dumps(json.loads(encode(credentials_for())), indent=2).replace("\n", "\r\n").encode(encoding)
    assert decode(saved, "file") == credentials_for()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b"}", b"", "it is not JSON"),
        (b'"version": 1', b'"version": 2', "the run speaks version 2 of the wire protocol, and the worker 1"),
        (b'"worker"', b'"role"', "worker is missing or wrong"),
        (b'"the-secret"', b'["the-secret"]', "key is missing or wrong"),
    ],
)
def test_damaged_credentials_are_refused_and_not_quoted(old, new, complaint):
    with pytest.raises(BadInput, match=complaint) as refusal:
        decode(encode(credentials_for()).replace(old, new), "file")
    assert "the-secret" not in str(refusal.value)


def test_a_missing_or_wrong_certificate_is_an_error():
    ours, theirs = issue(["0", "1"]), issue(["0"])
    assert with_own_address(credentials_for(tls=ours["0"]), None, 0).tls == ours["0"]
    with pytest.raises(BadInput, match="nothing leaves loopback without TLS"):
        with_own_address(credentials_for(host=None), None, 0)
    mixed = [
        {"authority": theirs["0"].authority},
        {"private_key": ours["1"].private_key},
        {"certificate": ""},
    ]
    for wrong in [ours["1"], *(ours["0"].model_copy(update=part) for part in mixed)]:
        with pytest.raises(BadInput, match="damaged or not its own"):
            with_own_address(credentials_for(tls=wrong), None, 0)


def test_a_place_that_cannot_serve_is_refused_before_a_folder_is_made(train, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadInput, match="cannot listen on"):
        train(f"launcher=manual control.port={taken.getsockname()[1]}")
    with pytest.raises(BadInput, match="give the one address"):
        train("launcher=manual control.host=0.0.0.0")
    with pytest.raises(BadInput, match="exists"):
        train("launcher=manual", control={"credentials": str(tmp_path)})
    assert not any(tmp_path.iterdir())


def test_a_missing_docker_says_what_to_do(train, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match=r"needs Docker, which is not installed\. Install it"):
        train("launcher=compose")


def test_a_missing_ray_says_what_to_do(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    for name in ("orchestrator.launchers.ray", "orchestrator.launchers.ray.launcher"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(BadInput, match=r"pip install -e '\.\[ray\]'"):
        train("launcher=ray")


def test_only_what_a_plugin_imports_is_packed_for_other_hosts(tmp_path, monkeypatch):
    wanted = {
        "my_game.py": b"import my_parts\nfrom env_server.games.coin import Coin",
        "my_parts/__init__.py": b"",
        "my_parts/late.py": b"",
        "my_parts/map.txt": b"#",
    }
    user_code.unpack(
        wanted | {"my_keys.py": b"", "my_parts/.env": b"", "runs/a/credentials/0.json": b""}, tmp_path
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    __import__("my_keys")
    plan = plan_for("game=my_game:Coin")
    assert user_code.pack(plan_for("game=coin")) == {}
    assert user_code.pack(plan) == wanted
    monkeypatch.setattr(user_code, "MAX_BYTES", 10)
    with pytest.raises(BadInput, match="Move the data"):
        user_code.pack(plan)


def test_compose_up_refuses_a_run_that_its_containers_cannot_play(monkeypatch):
    monkeypatch.setenv("QUIDPRO_AGENT_CONTAINERS", "2")
    assert ManualLauncher(plan_for("agents=2 transport=grpc"), 3).endpoint.on_loopback
    with pytest.raises(BadInput, match="Set QUIDPRO_AGENTS=4"):
        ManualLauncher(plan_for("agents=4 transport=grpc"), 5)
    with pytest.raises(BadInput, match="several seeds"):
        ManualLauncher(plan_for("agents=2 transport=memory seeds=2"), 2)


def test_compose_up_advises_its_own_way_to_resume(monkeypatch):
    assert ManualLauncher(plan_for(), 3).shown_command("resume runs/one") == "quidpro resume runs/one"
    monkeypatch.setenv("QUIDPRO_AGENT_CONTAINERS", "2")
    launcher = ManualLauncher(plan_for("agents=2"), 3)
    assert launcher.shown_command("resume runs/one") == "QUIDPRO_COMMAND='resume runs/one'"


def test_a_refused_join_leaves_the_credentials_in_their_folder(tmp_path):
    file = write_credentials(credentials_for(), tmp_path)
    with pytest.raises(BadInput, match="--port 70000"):
        take_credentials(tmp_path, "*", 0, lambda credentials: with_own_address(credentials, None, 70000))
    assert file.exists()
