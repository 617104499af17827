"""`launcher=compose` and `docker compose up`, under a real Docker engine."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from orchestrator.launchers.compose import docker
from orchestrator.storage.results import Run
from tests.deploy.commands import LONG, MARKS, ROOT, SHORT, assert_same_as_local, has_trained, write_own_code
from tests.support.failures import summary_of
from tests.support.prometheus import prometheus, query, stored_totals, traffic_totals
from tests.support.runs import QUIDPRO, wait_until

pytestmark = MARKS
SI_MATE = f"{SHORT} agents=4 protocol=si-mate"
DCL = "game=public-goods agents=3 protocol=dcl epochs=3 episodes=4 timeout_s=120"
# Slow kernels, which no processor of today would choose. They round differently from its own.
KERNELS = {"OPENBLAS_CORETYPE": "Nehalem", "MKL_CBWR": "COMPATIBLE", "ATEN_CPU_CAPABILITY": "default"}


@pytest.fixture(autouse=True)
def engine():
    if not shutil.which("docker") or docker.ask("version") is None:
        pytest.skip("no Docker engine answers")


def leftovers():
    lists = [("ps", "--all"), ("network", "ls"), ("volume", "ls")]
    return {name for words in lists for name in docker.ask(*words, "--quiet").split()}


@pytest.fixture
def in_containers(start):
    before = leftovers()
    yield lambda words, **options: start(
        *QUIDPRO, "run", *words.split(), "launcher=compose", "--out=run", **options
    )
    wait_until(lambda: leftovers() <= before, 120)


@pytest.mark.parametrize("words", [SI_MATE, DCL, f"{SHORT} transport=mqtt"], ids=["si-mate", "dcl", "mqtt"])
def test_containers_give_the_local_result_and_prometheus_its_totals(
    fork_server, in_containers, tmp_path, words
):
    in_containers(words).finish()
    run = Run(tmp_path / "run")
    assert [(one["launcher"], one["tls"]) for one in run.summary["measured_with"]] == [("compose", True)]
    roles = run.summary["roles"].values()
    assert len({role["host"] for role in roles}) == run.config["agents"] + 1
    assert {role["exit_code"] for role in roles} == {0}
    assert "dismissed" in (run.path / "logs/0.log").read_text()
    assert_same_as_local(run.path, words)
    (config := tmp_path / "empty.yml").touch()
    with prometheus(config, run.path / "prometheus") as server:
        assert stored_totals(server) == traffic_totals(run)


def test_a_run_outlasts_a_killed_container(fork_server, in_containers, tmp_path):
    run = in_containers(f"{LONG} agents=4")
    run.until(has_trained(tmp_path / "run", 10))
    container = summary_of(tmp_path / "run")["roles"]["1"]["host"]
    assert "PRIVATE KEY" not in docker.ask("inspect", container) + docker.ask("logs", container)
    assert docker.ask("kill", container)
    assert "role 1 " in run.finish()
    assert summary_of(tmp_path / "run")["recoveries"]
    assert_same_as_local(tmp_path / "run", f"{LONG} agents=4")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_containers_go_however_the_command_ends(in_containers, tmp_path, stop, code):
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    run = in_containers(
        f"{LONG.replace('epochs=40', 'epochs=100000')}", start_new_session=True, preexec_fn=hear_interrupts
    )
    run.until(has_trained(tmp_path / "run"))
    os.killpg(run.pid, stop)
    run.finish(code)


def test_a_wheel_is_enough_and_the_users_own_code_and_kernels_come_along(in_containers, start, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    words = f"{write_own_code(tmp_path)} epochs=5 episodes=2 timeout_s=120"
    environment = os.environ | KERNELS | {"PYTHONPATH": str(site)}
    in_containers(words, env=environment).finish()
    start(*QUIDPRO, "run", *words.split(), "transport=memory", "--out=local", env=environment).finish()
    assert (tmp_path / "run/metrics.csv").read_bytes() == (tmp_path / "local/metrics.csv").read_bytes()
    (stage,) = summary_of(tmp_path / "run")["measured_with"]
    assert stage["blas"] == summary_of(tmp_path / "local")["measured_with"][0]["blas"]


def test_an_engine_that_does_not_answer_says_what_to_do(in_containers, tmp_path):
    run = in_containers("", env=os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"})
    (message,) = run.finish(2).splitlines()
    assert "cannot reach the Docker engine. Start it" in message


class Clone:
    """A copy of the checkout that belongs to somebody other than root, and its compose project."""

    def __init__(self, path, start):
        self.path, self._start = path, start
        self.owner = os.getuid() or 4321
        for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
        if (wheels := Path(os.environ.get("QUIDPRO_WHEELS", ROOT / "wheels"))).is_dir():
            shutil.copytree(wheels, path / "wheels")
        os.chown(path, self.owner, -1)
        name = f"quidpro-test-{secrets.token_hex(3)}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.environment = os.environ | {
            "COMPOSE_PROJECT_NAME": name,
            "QUIDPRO_IMAGE": name,
            "QUIDPRO_PINS": docker.pins(),
            "QUIDPRO_BASE_IMAGE": docker.base_image(),
            "PROMETHEUS_PORT": str(port),
        }

    def compose(self, *words):
        return self._start("docker", "compose", *words, cwd=self.path / "deploy", env=self.environment)

    def inspect(self, service):
        return json.loads(docker.ask("inspect", *self.compose("ps", "-aq", service).finish().split()))


@pytest.fixture
def clone(start, tmp_path):
    yield (clone := Clone(tmp_path / "clone", start))
    clone.compose("--profile=*", "down", "--volumes", "--timeout=2").finish()
    docker.ask("image", "rm", "--no-prune", clone.environment["QUIDPRO_IMAGE"])


@pytest.mark.parametrize("flags", [[], ["--env-file=mosquitto/mqtt.env"]], ids=["grpc", "mqtt"])
def test_compose_up_works_in_a_fresh_clone_and_outlasts_a_kill(fork_server, clone, flags):
    words = f"{LONG} agents=3"
    clone.environment |= {"QUIDPRO_AGENTS": "3", "QUIDPRO_COMMAND": f"run {LONG} --out runs/one"}
    up, folder = clone.compose(*flags, "up"), clone.path / "runs/one"
    up.until(has_trained(folder, 5))
    server = f"http://{clone.compose('port', 'prometheus', '9090').finish().strip()}"
    assert server.startswith("http://127.0.0.1:")
    # On a busy machine the spare may have taken a role, and it has no health check.
    hosts = {role["host"] for role in summary_of(folder)["roles"].values()}
    agent = min(hosts & {one["Config"]["Hostname"] for one in clone.inspect("agent")})
    processes = docker.ask("top", agent, "-o", "pid,uid,comm").splitlines()[1:]
    assert {int(line.split()[1]) for line in processes if "init" not in line} == {clone.owner}
    up.until(lambda: docker.ask("inspect", "--format={{.State.Health.Status}}", agent) == "healthy")
    assert docker.ask("kill", agent)
    up.says("orchestrator-1 exited with code")
    assert clone.inspect("orchestrator")[0]["State"]["ExitCode"] == 0, up.output
    assert summary_of(folder)["recoveries"]
    assert {stage["tls"] for stage in summary_of(folder)["measured_with"]} == {True}
    assert {file.stat().st_uid for file in (clone.path / "runs").rglob("*")} == {clone.owner}
    assert_same_as_local(folder, words)
    wait_until(lambda: stored_totals(server) == traffic_totals(Run(folder)), 20)
    assert query(server, "last_over_time(quidpro_epoch[1h])")[0][1] == 40
    assert f"Metrics at {server}" in up.output
    assert not re.search("quidpro join|Waiting for these roles|level=info|New connection", up.output, re.I)


def test_compose_up_passes_on_the_kernels_that_are_set(clone):
    clone.environment = {name: value for name, value in clone.environment.items() if name != "NUMBA_CPU_NAME"}
    clone.environment |= KERNELS
    services = json.loads(clone.compose("config", "--format=json").finish())["services"]
    for name in ("orchestrator", "env", "agent", "spare"):
        assert KERNELS.items() <= services[name]["environment"].items()
        assert services[name]["environment"].get("NUMBA_CPU_NAME") is None


@pytest.mark.parametrize("service", ["agent", "watchdog"], ids=["as-owner", "as-the-image-has-it"])
def test_a_container_compiles_nothing(clone, service):
    files = subprocess.check_output(
        ["git", "grep", "-l", "^from quidpro.compiled import", "--", ":!tests"], cwd=ROOT
    )
    modules = [file.removesuffix(".py").replace("/", ".") for file in files.decode().split()]
    program = f"python -P -c 'import {', '.join(modules)}'"
    clone.compose("build").finish()
    words = [program] if service == "agent" else ["sh", "-c", program]
    log = clone.compose("run", "--rm", "--no-deps", "--env=NUMBA_DEBUG_CACHE=1", service, *words).finish()
    assert "data loaded" in log
    assert "data saved" not in log


def layers_of(image):
    return json.loads(docker.ask("image", "inspect", "--format={{json .RootFS.Layers}}", image))


async def test_both_ways_share_their_dependencies_despite_edits_and_keep_no_wheels(clone, tmp_path):
    first = await docker.own_image(tmp_path / "image.log", print)
    second = clone.environment["QUIDPRO_IMAGE"]
    # As by default, `docker compose` knows nothing of this environment's numpy and numba.
    clone.environment["QUIDPRO_PINS"] = docker.pins().split()[0]
    for name in ("pyproject.toml", "quidpro/errors.py"):
        with (clone.path / name).open("a") as file:
            file.write("# An edit.\n")
    clone.compose("build").finish()
    # The last four layers are the dependencies, the pins, the code and what numba compiled of it.
    assert layers_of(first)[-2] != layers_of(second)[-2]
    assert layers_of(first)[:-3] == layers_of(second)[:-3]
    search = ["run", "--rm", "--user=root", second, "find", "/", "-xdev", "-name", "*.whl"]
    wheels = subprocess.check_output(["docker", *search], text=True).split()
    # Python has these for new environments.
    assert {Path(wheel).name.partition("-")[0] for wheel in wheels} <= {"pip", "setuptools", "wheel"}


@pytest.mark.parametrize(
    ("command", "flags", "complaint"),
    [
        ("rnu demo", [], "No such command 'rnu'"),
        ("run epoch=3", ["--env-file=mosquitto/mqtt.env"], "epochs"),
    ],
    ids=["grpc", "mqtt"],
)
def test_a_mistyped_command_ends_every_container(clone, command, flags, complaint):
    clone.environment["QUIDPRO_COMMAND"] = command
    up = clone.compose(*flags, "up")
    up.says("orchestrator-1 exited with code 2")
    up.wait(60)
    assert complaint in up.output
    assert not clone.compose("--profile=*", "ps", "--quiet").finish().strip()


def test_a_second_command_runs_beside_the_prometheus_of_the_first(clone):
    for name in ("one", "two"):
        clone.environment["QUIDPRO_COMMAND"] = f"run {SHORT} --out runs/{name}"
        clone.compose("up", "--detach").finish()
        wait_until(lambda: not clone.inspect("orchestrator")[0]["State"]["Running"], 240)
        assert summary_of(clone.path / "runs" / name)["status"] == "done"
        assert clone.inspect("prometheus")[0]["State"]["Running"]
