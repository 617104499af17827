import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from orchestrator.launchers.local import fork_client
from orchestrator.launchers.local.fork_server import PRELOAD
from orchestrator.runtime.event_loop import run_blocking
from quidpro.errors import RunFailed
from tests.support.failures import TINY, FaultInjector, play, results_of, summary_of

RUN = f"{TINY} epochs=12"


@pytest.fixture(scope="module")
def undisturbed(fork_server, tmp_path_factory):
    return results_of(play(RUN, tmp_path_factory.mktemp("undisturbed")))


@pytest.fixture
def at_start_up(tmp_path, monkeypatch):
    """Gives runs a fork server of their own. The first one runs a line of Python as it starts."""

    def at_start_up(line):
        (site := tmp_path / "site").mkdir()
        (site / "sitecustomize.py").write_text(f"import os, signal, time; os.remove(__file__); {line}")
        monkeypatch.syspath_prepend(site)
        monkeypatch.setattr(fork_client, "_shared", [])

    return at_start_up


@pytest.mark.parametrize(("name", "recoveries"), [("SIGSTOP", 0), ("SIGKILL", 1)])
def test_a_run_outlasts_a_signal_to_a_starting_server(undisturbed, at_start_up, tmp_path, name, recoveries):
    at_start_up(f"os.kill(os.getpid(), signal.{name})")
    folder = play(RUN, tmp_path / "run")
    assert results_of(folder) == undisturbed
    assert len(summary_of(folder)["recoveries"]) == recoveries
    assert (folder / "logs/env.log").read_text().count("the process that starts the workers") == recoveries


@pytest.mark.parametrize(
    ("line", "cause"), [("os._exit(1)", "could not start"), ("time.sleep(1000)", "imports in 0.5 s")]
)
def test_a_server_that_cannot_start_ends_the_run(at_start_up, monkeypatch, tmp_path, line, cause):
    at_start_up(line)
    monkeypatch.setattr(fork_client, "_START_S", 0.5)
    with pytest.raises(RunFailed, match=cause):
        play(RUN, tmp_path / "run")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_role_is_replaced_after_a_signal_to_its_server(undisturbed, tmp_path, number):
    def inject(run):
        role = psutil.Process(run.pid("0"))
        role.parent().send_signal(number)
        if number == signal.SIGSTOP:
            role.kill()

    play(RUN, tmp_path, FaultInjector({2: inject}))
    assert results_of(tmp_path) == undisturbed
    summary = summary_of(tmp_path)
    assert len(summary["recoveries"]) == 1
    assert {role["exit_code"] for role in summary["roles"].values()} == {0}


def test_workers_start_where_python_prints_at_start_up_and_has_a_path_object_to_import_from(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    script = (
        "import pathlib, sys, orchestrator; sys.path.append(pathlib.Path('mine'));"
        "orchestrator.run('demo', epochs=1, transport='memory', out='run', quiet=True)"
    )
    paths = os.pathsep.join([str(tmp_path), *map(os.path.abspath, sys.path)])
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True
    )
    assert (tmp_path / "run" / "metrics.csv").stat().st_size


def test_a_plugin_that_reads_the_command_line_finds_no_argument_of_ours(tmp_path):
    (tmp_path / "parsing.py").write_text(
        "import argparse, agent_node\n"
        "argparse.ArgumentParser().parse_args()\n"
        "class Parsing(agent_node.Protocol): pass\n"
    )
    script = (
        "import orchestrator;"
        "orchestrator.run(protocol='parsing:Parsing', epochs=1, transport='memory', out='run', quiet=True)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "run" / "metrics.csv").stat().st_size


def test_the_orchestrator_starts_a_command_without_running_fork_handlers():
    async def start_one():
        return await (await asyncio.create_subprocess_exec("true", start_new_session=True)).wait()

    forks = []
    os.register_at_fork(before=lambda: forks.append(True))
    assert run_blocking(start_one()) == 0
    assert not forks


def test_the_default_network_and_game_are_loaded_before_the_fork():
    """Each worker would else take the time and the memory to load its own kernels, or even compile them."""
    program = f"import sys, {', '.join(PRELOAD)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"agent_node.networks.mlp_kernels", "env_server.games.coin_rules"} <= set(loaded)
