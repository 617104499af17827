"""Brokers: the user's, with logins and TLS, the run's own, and those that fail."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from paho.mqtt import client as paho

from orchestrator.launchers.brokers.access import check_broker
from orchestrator.launchers.brokers.process import OwnBroker
from orchestrator.launchers.compose.project import DEPLOY
from quidpro.errors import BadInput, RunFailed
from quidpro.settings.transport import PASSWORD_VARIABLE, BrokerAddress
from quidpro.transports.broker_connection import BrokerConnection
from quidpro.wire import certificates
from quidpro.wire.codec import MAX_FRAME_BYTES
from tests.support.brokers import LOGIN, broker_access, mosquitto, needs_mosquitto
from tests.support.failures import TINY, FaultInjector, play, results_of, summary_of
from tests.support.marks import needs_ray
from tests.support.runs import plan_for, wait_until

pytestmark = pytest.mark.usefixtures("fork_server")

RUN = f"{TINY} epochs=2"
ENDLESS = f"{TINY} epochs=100000"
OWN_BROKERS = [pytest.param("mosquitto", marks=needs_mosquitto), "amqtt"]


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, LOGIN[1])


@pytest.fixture(scope="module")
def expected(fork_server, tmp_path_factory):
    return results_of(play(f"{RUN} transport=memory", tmp_path_factory.mktemp("memory")))[0]


def at(port, scheme="mqtt"):
    return f"transport=mqtt mqtt.url={scheme}://localhost:{port} mqtt.username={LOGIN[0]}"


def assert_no_file_holds(folder, *secrets):
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert contents and not any(secret.encode() in content for content in contents for secret in secrets)


@needs_mosquitto
def test_runs_that_share_a_broker_with_a_meddling_client_stay_apart(tmp_path, expected):
    topics = set()

    def inject(client, _, message):
        # On each real frame's own topic: the frame again, and its seal before other content.
        if not message.payload.endswith(b"!") and (key := (message.topic, message.payload)) not in topics:
            topics.add(key)
            for payload in (message.payload, message.payload + b"!", b"!"):
                client.publish(message.topic, payload)

    with mosquitto(tmp_path) as (_, port), ThreadPoolExecutor() as pool:
        client, subscribed = paho.Client(paho.CallbackAPIVersion.VERSION2), []
        client.username_pw_set(*LOGIN)
        client.on_message, client.on_subscribe = inject, lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        wait_until(lambda: subscribed)
        folders = list(pool.map(lambda name: play(f"{RUN} {at(port)}", tmp_path / name), "ab"))
        client.disconnect()
        client.loop_stop()
    assert len({topic.split("/")[1] for topic, _ in topics}) == 2
    for folder in folders:
        assert results_of(folder)[0] == expected and summary_of(folder)["recoveries"] == []
        assert_no_file_holds(folder, LOGIN[1])


@needs_mosquitto
def test_tls_checks_the_broker_and_shows_a_certificate(tmp_path, monkeypatch, expected):
    monkeypatch.setattr(certificates, "certified_name", lambda member: member)
    issued = certificates.issue(["localhost", "client"])
    server, client = issued.values()
    files = {
        "ca": server.authority,
        "server": server.certificate + server.private_key,
        # As an editor on Windows saves it.
        "client": "\ufeff" + client.certificate.replace("\n", "\r\n"),
        "key": client.private_key,
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    lines = [f"cafile {tmp_path}/ca", f"certfile {tmp_path}/server", f"keyfile {tmp_path}/server"]
    with mosquitto(tmp_path, *lines, "require_certificate true") as (_, port):
        words = f"{RUN} {at(port, 'mqtts')} mqtt.cert_file={tmp_path}/client mqtt.key_file={tmp_path}/key"
        folder = play(f"{words} mqtt.ca_file={tmp_path}/ca", tmp_path / "trusted")
        with pytest.raises(RunFailed, match=r"cannot reach the MQTT broker .*certificate verify failed"):
            play(words, tmp_path / "untrusted")
    assert results_of(folder)[0] == expected
    assert sys.platform != "linux" or len(summary_of(folder)["socket_bytes"]) == 10
    assert_no_file_holds(folder, LOGIN[1], "PRIVATE KEY")


def failure_of(words, folder, injector=None):
    with pytest.raises(RunFailed) as failure:
        play(words, folder, injector)
    assert "Traceback" not in str(failure.value)
    return str(failure.value)


def test_a_missing_broker_ends_the_run_without_a_retry(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        cause = failure_of(f"{RUN} {at(port)}", tmp_path)
    assert f"cannot reach the MQTT broker at mqtt://localhost:{port}" in cause and "refused" in cause
    assert summary_of(tmp_path)["recoveries"] == []


@needs_mosquitto
def test_a_refused_login_is_named_and_the_password_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "mistyped")
    with mosquitto(tmp_path) as (_, port):
        assert "refused the login" in failure_of(f"{RUN} {at(port)}", tmp_path / "run")
    assert_no_file_holds(tmp_path / "run", "mistyped")


@needs_mosquitto
def test_a_broker_that_dies_is_named_and_the_run_resumes_elsewhere(tmp_path):
    with mosquitto(tmp_path) as (process, port):
        injector = FaultInjector({2: lambda _: process.kill()})
        assert "MQTT broker" in failure_of(f"{ENDLESS} {at(port)} checkpoint_s=0", tmp_path / "run", injector)
    reached = summary_of(tmp_path / "run")["epochs"]
    assert reached >= 1
    assert summary_of(play(f"{TINY} epochs={reached + 1}", tmp_path / "run"))["status"] == "done"


@needs_mosquitto
def test_a_broker_that_freezes_is_blamed_before_any_role(tmp_path):
    with mosquitto(tmp_path) as (process, port):
        injector = FaultInjector({1: lambda _: process.suspend()})
        cause = failure_of(f"{ENDLESS} {at(port)} timeout_s=8", tmp_path / "run", injector)
    assert "has passed nothing on for 6 s" in cause and injector.notices == []


@needs_mosquitto
def test_a_killed_role_rejoins_through_the_broker(tmp_path):
    words = f"{TINY} epochs=12"
    injector = FaultInjector({2: lambda run: os.kill(run.pid("1"), signal.SIGKILL)})
    disturbed = play(f"{words} transport=mqtt", tmp_path / "mqtt", injector)
    assert "role 1 was killed" in injector.notices[0]
    assert results_of(disturbed)[0] == results_of(play(f"{words} transport=memory", tmp_path / "memory"))[0]


@needs_mosquitto
def test_the_runs_own_broker_is_replaced_when_it_dies(tmp_path):
    def kill_broker(_):
        next(child for child in psutil.Process().children() if child.name() == "mosquitto").kill()

    words, injector = f"{TINY} epochs=12", FaultInjector({2: kill_broker})
    disturbed = play(f"{words} transport=mqtt", tmp_path / "mqtt", injector)
    assert "the run's MQTT broker was killed by SIGKILL" in injector.notices[0]
    assert results_of(disturbed)[0] == results_of(play(f"{words} transport=memory", tmp_path / "memory"))[0]


@pytest.mark.parametrize("name", ["KILL", "STOP"])
async def test_a_signal_to_a_starting_broker_is_a_loss_but_an_error_is_final(tmp_path, name):
    scripts = iter([f"kill -s {name} $$", "exit 1"])
    broker = OwnBroker(lambda *_: ["sh", "-c", next(scripts)], tmp_path / "log", 60)
    with contextlib.closing(broker):
        await broker.access()
        assert {"KILL": "killed by SIGKILL", "STOP": "stopped by a signal"}[name] in broker.loss()
        with pytest.raises(RunFailed, match="did not start"):
            await broker.access()


@pytest.mark.parametrize("program", OWN_BROKERS)
async def test_the_runs_own_broker_is_on_loopback_and_admits_only_its_login(program, tmp_path):
    before = set(psutil.Process().children())
    async with broker_access(plan_for(f"transport=mqtt mqtt.broker={program}").run, tmp_path) as access:
        (process,) = set(psutil.Process().children()) - before
        port = BrokerAddress.parse(access["url"]).port
        assert [each.laddr for each in process.net_connections()] == [("127.0.0.1", port)]
        assert access["password"] not in str([process.cmdline(), process.environ()])
        for login in ({}, {"username": access["username"], "password": "guess"}):
            connection = BrokerConnection({"url": access["url"]} | login, 20, print, print)
            with pytest.raises(RunFailed, match="refused the login: Not authorized"):
                await connection.open(["topic"], "topic")
            connection.close()
    assert not process.is_running()


def assert_carries_large_frames(host, port, **login):
    # Mosquitto 2.0 has no limit unless it is set, so the one that it announces is checked too.
    client, limits, received = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5), [], []
    client.username_pw_set(**login)
    client.on_connect = lambda *reply: limits.append(reply[-1].MaximumPacketSize)
    client.on_message = lambda *reply: received.append(len(reply[-1].payload))
    client.connect(host, port)
    client.subscribe("large")
    client.publish("large", bytes(3 * 2**20))
    client.loop_start()
    wait_until(lambda: received, 20)
    client.disconnect()
    client.loop_stop()
    assert (limits, received) == ([MAX_FRAME_BYTES - 1], [3 * 2**20])


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\x20\x02\0\x63"])
async def test_a_port_that_does_not_speak_mqtt_is_named_at_once(answer):
    async def reply(reader, writer):
        await reader.read(100)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(reply, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        connection = BrokerConnection({"url": url}, 20, print, print)
        with pytest.raises(RunFailed, match=r"closed the connection\. Check its port|refused the login"):
            await connection.open(["topic"], "topic")
        connection.close()


@needs_mosquitto
async def test_a_frame_larger_than_the_sockets_buffer_arrives_whole(tmp_path):
    frame, received = os.urandom(16 * 2**20), asyncio.Queue()
    async with broker_access(plan_for("transport=mqtt mqtt.broker=mosquitto").run, tmp_path) as access:
        connection = BrokerConnection(access, 20, lambda _, payload: received.put_nowait(payload), print)
        await connection.open(["topic"], "topic")
        connection.publish("topic", frame)
        assert await asyncio.wait_for(received.get(), 20) == frame
        connection.close()


@needs_mosquitto
async def test_the_runs_own_mosquitto_carries_large_frames(tmp_path):
    async with broker_access(plan_for("transport=mqtt mqtt.broker=mosquitto").run, tmp_path) as access:
        host, port, _ = BrokerAddress.parse(access.pop("url"))
        assert_carries_large_frames(host, port, **access)


@needs_mosquitto
def test_composes_mosquitto_carries_large_frames(tmp_path):
    lines = (DEPLOY / "mosquitto/mosquitto.conf").read_text().splitlines()
    with mosquitto(tmp_path, *(line for line in lines if line.startswith("max_"))) as (_, port):
        assert_carries_large_frames("127.0.0.1", port, username=LOGIN[0], password=LOGIN[1])


@needs_mosquitto
def test_the_runs_own_broker_does_not_outlive_a_killed_orchestrator(tmp_path):
    script = (
        "import asyncio, pathlib, sys, orchestrator.launchers.brokers.process as broker\n"
        "async def main():\n"
        "    await (own := broker.OwnBroker(broker._mosquitto, pathlib.Path('log'), 60)).access()\n"
        "    print(flush=True)\n"
        "    sys.stdin.read()\n"
        "asyncio.run(main())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with psutil.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | paths, **pipes
    ) as holder:
        holder.stdout.readline()
        children = holder.children(recursive=True)
        assert children[0].name() == "mosquitto"
        holder.kill()

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, children)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mqtt.url=mqtts://alice:hunter2@example.org", PASSWORD_VARIABLE),
        ("mqtt.url=alice:hunter2@example.org:1883", PASSWORD_VARIABLE),
        ("mqtt.url=mqtts://example.org?password=hunter2", "must be mqtt://HOST"),
        ("mqtt.password=hunter2", "is not a setting"),
        ("mqtt.url=localhost:1883", "must be mqtt://HOST"),
        ("mqtt.url=mqtt://localhost:99999", "must be mqtt://HOST"),
        ("mqtt.url=mqtt://example.org", "mqtt.plain_text=true"),
        ("mqtt.url=mqtt://localhost mqtt.ca_file=ca.pem", "begins with mqtts://"),
        ("mqtt.url=mqtts://localhost mqtt.ca_file=nowhere.pem", "mqtt.ca_file=nowhere.pem: No such file"),
        ("mqtt.url=mqtts://localhost mqtt.cert_file=/dev/null", "mqtt.cert_file must hold a certificate"),
        ("mqtt.url=mqtts://localhost mqtt.ca_file=/dev/null", "mqtt.ca_file must hold a certificate"),
        ("mqtt.username=alice", "needs mqtt.url"),
        ("mqtt.url=mqtt://localhost mqtt.username=1.10", "Quote it"),
        ("mqtt.prefix=12e3", "Quote it"),
        ("mqtt.prefix=a/#", "mqtt.prefix"),
        pytest.param("launcher=ray", "needs mqtt.url", marks=needs_ray),
    ],
)
def test_bad_broker_settings_are_refused_without_repeating_a_password(words, cause):
    with pytest.raises(BadInput) as refusal:
        check_broker(plan_for(f"transport=mqtt {words}").run)
    assert cause in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_a_name_that_looks_like_a_number_stays_as_it_was_typed():
    mqtt = plan_for('mqtt.url=mqtt://localhost mqtt.username="1.10" mqtt.prefix=2024').run.mqtt
    assert (mqtt.username, mqtt.prefix) == ("1.10", "2024")


def test_a_machine_without_the_broker_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr("orchestrator.launchers.brokers.process.find_mosquitto", lambda: None)
    check_broker(plan_for("transport=mqtt").run)
    with pytest.raises(BadInput, match=r"install mosquitto, or name a running one with mqtt\.url"):
        check_broker(plan_for("transport=mqtt mqtt.broker=mosquitto").run)
