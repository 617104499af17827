"""Who gets into a run. The outsiders here call only runs that the tests themselves have started."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import grpc
import psutil
import pytest
from grpc import StatusCode

from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.runtime.runner import Runner
from orchestrator.storage.results import Run
from orchestrator.worker.credential_files import read_credentials
from quidpro.v1 import control_pb2 as pb
from quidpro.wire import channels
from quidpro.wire.credentials import ORCHESTRATOR, WIRE_VERSION, Credentials, certified_name
from tests.support.failures import TINY, play, results_of
from tests.support.runs import plan_for

SLOW = f"{TINY} network.delay_ms=50"
JOIN, OPEN = "/quidpro.v1.ControlService/Join", "/quidpro.v1.LinkService/Open"


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.1)


@dataclass
class Live:
    run: Run
    all_credentials: dict[str, Credentials]

    async def goes_on(self):
        for _ in range(2):
            epochs = self.run.summary["epochs"]
            await until(lambda epochs=epochs: self.run.summary["epochs"] > epochs)

    def process(self, role):
        return psutil.Process(self.run.summary["roles"][role]["pid"])

    def address(self, role):
        (port,) = {end.laddr.port for end in self.process(role).net_connections() if end.status == "LISTEN"}
        return f"127.0.0.1:{port}"


@contextlib.asynccontextmanager
async def live(folder, tls):
    """A run that trains until the block ends."""
    plan = plan_for(f"{SLOW} epochs=1000000 checkpoint_s=0.5 launcher=manual control.tls={tls}")
    with shared_fork_server() as fork_server:
        running = asyncio.create_task(Runner(plan, folder).run())
        try:
            files = {role: folder / "credentials" / f"{role}.json" for role in plan.links}
            await until(lambda: all(file.exists() for file in files.values()))
            run = Live(Run(folder), {role: read_credentials(file) for role, file in files.items()})
            for role, credentials in run.all_credentials.items():
                fork_server.fork(credentials, folder / "logs" / f"{role}.log")
            await until(lambda: run.run.summary.get("epochs"))
            yield run
        finally:
            running.cancel()
            await asyncio.wait([running])


async def knock(channel, method, role, key, version=WIRE_VERSION):
    """The status and the words with which a call ends."""
    async with channel:
        hello = pb.News(hello=pb.Hello(version=version)).SerializeToString()
        call = channel.stream_stream(method)(metadata=channels.identify(role, key), timeout=60)
        # Only one that is let in speaks: a write that crossed the refusal would hide its status.
        if (await call.initial_metadata()).get(channels.ROLE_HEADER):
            await call.write(hello)
        return await call.code(), await call.details()


def without_certificate(credentials, peer, address):
    trust = grpc.ssl_channel_credentials(credentials.tls.authority.encode())
    options = [("grpc.ssl_target_name_override", certified_name(peer)), ("grpc.enable_http_proxy", 0)]
    return grpc.aio.secure_channel(address, trust, options)


@pytest.mark.parametrize("tls", [False, True])
async def test_outsiders_are_refused_and_the_run_is_unharmed(fork_server, tmp_path, tls):
    async with live(tmp_path / "ours", tls) as ours, live(tmp_path / "theirs", tls) as theirs:
        zero, one, foreign = ours.all_credentials["0"], ours.all_credentials["1"], theirs.all_credentials["0"]
        stranger = Credentials(worker="0", control=zero.control, key="a guess")
        doors = [(ORCHESTRATOR, zero.control, JOIN), ("env", ours.address("env"), OPEN)]
        for peer, address, method in doors:

            async def as_zero(credentials, key, door=(peer, address), method=method):
                return (await knock(channels.dial(credentials, *door, 1000), method, "0", key))[0]

            # Under TLS they do not get as far as a call.
            outsider = StatusCode.UNAVAILABLE if tls else StatusCode.UNAUTHENTICATED
            assert await as_zero(stranger, stranger.key) is outsider
            assert await as_zero(foreign, foreign.key) is outsider
            assert await as_zero(one, one.key) is StatusCode.UNAUTHENTICATED
            if tls:
                trusting = foreign.tls.model_copy(update={"authority": zero.tls.authority})
                assert await as_zero(foreign.model_copy(update={"tls": trusting}), zero.key) is outsider
                assert await as_zero(one, zero.key) is StatusCode.UNAUTHENTICATED
                bare = without_certificate(zero, peer, address)
                assert (await knock(bare, method, "0", zero.key))[0] is outsider
        if tls:
            # Nor can a member answer in another's place.
            misled = channels.dial(zero, "env", ours.address("1"), 1000)
            assert (await knock(misled, OPEN, "0", zero.key))[0] is StatusCode.UNAVAILABLE
        twin = channels.dial(zero, ORCHESTRATOR, zero.control, 1000)
        assert (await knock(twin, JOIN, "0", zero.key))[0] is StatusCode.ALREADY_EXISTS
        await ours.goes_on()

    assert ours.run.summary["recoveries"] == []
    await Runner(plan_for(f"{TINY} epochs={ours.run.summary['epochs']}"), tmp_path / "undisturbed").run()
    assert results_of(ours.run.path) == results_of(tmp_path / "undisturbed")


async def test_another_version_of_the_wire_protocol_is_told_so(fork_server, tmp_path):
    async with live(tmp_path, tls=False) as ours:
        zero = ours.all_credentials["0"]
        code, words = await knock(
            channels.dial(zero, ORCHESTRATOR, zero.control, 1000), JOIN, "0", zero.key, 99
        )
    assert code is StatusCode.FAILED_PRECONDITION
    assert f"version {WIRE_VERSION} of the wire protocol, and the worker 99; install the same" in words


async def test_secrets_are_in_the_private_credentials_alone(fork_server, tmp_path):
    async with live(tmp_path, tls=True) as ours:
        modes = {file.stat().st_mode & 0o777 for file in (tmp_path / "credentials").iterdir()}
        shown = [
            str([ours.process(role).cmdline(), ours.process(role).environ()]) for role in ours.all_credentials
        ]
    assert modes == {0o600}
    assert not (tmp_path / "credentials").exists()
    shown += [
        repr(ours.all_credentials),
        *(f.read_text("latin-1") for f in tmp_path.rglob("*") if f.is_file()),
    ]
    for credentials in ours.all_credentials.values():
        for secret in (credentials.key, credentials.tls.private_key.splitlines()[2]):
            assert not any(secret in text for text in shown)


async def test_no_channel_leaves_loopback_without_a_certificate():
    credentials = Credentials(worker="0", control="127.0.0.1:1", key="key", host="0.0.0.0")
    with pytest.raises(PermissionError, match="no certificate"):
        channels.listen(credentials, 1000)
    with pytest.raises(PermissionError, match="no certificate"):
        channels.dial(credentials, "1", "0.0.0.0:1", 1000)


FOUR_AT_ONCE = """
import sys
from pathlib import Path
from tests.support.failures import play
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    for n in range(4):
        pool.submit(play, f"{sys.argv[1]} seed={n}", Path(sys.argv[2], str(n)))
"""


def test_four_runs_at_once_stay_apart_and_ignore_a_proxy(fork_server, tmp_path):
    words = f"{TINY} epochs=6 network.delay_ms=10"
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        environment |= {"http_proxy": url, "https_proxy": url, "grpc_proxy": url}
        command = [sys.executable, "-c", FOUR_AT_ONCE, words, tmp_path]
        subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    alone = [play(f"{words} seed={seed}", tmp_path / f"alone-{seed}") for seed in range(4)]
    assert [results_of(tmp_path / str(seed)) for seed in range(4)] == list(map(results_of, alone))
