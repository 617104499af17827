import asyncio
import os
import signal

import pandas as pd
import psutil
import pytest

from quidpro.errors import RunFailed
from tests.support.failures import MISHAP, TINY, FaultInjector, play, results_of, signalling, summary_of
from tests.support.runs import wait_until

pytestmark = pytest.mark.usefixtures("fork_server")

# Longer than the workers' lead, so that a fault in an early epoch cannot come too late.
RUN = f"{TINY} epochs=12 seeds=2"


@pytest.fixture(scope="module")
def undisturbed(fork_server, tmp_path_factory):
    return play(RUN, tmp_path_factory.mktemp("undisturbed"))


def assert_no_role_is_left(folder):
    pids = [role["pid"] for role in summary_of(folder)["roles"].values()]
    assert pids and not any(map(psutil.pid_exists, pids))


def test_a_clean_run_ends_with_every_role_exiting_quietly(undisturbed):
    summary = summary_of(undisturbed)
    assert (summary["status"], summary["recoveries"]) == ("done", [])
    assert [role["exit_code"] for role in summary["roles"].values()] == [0, 0, 0]
    for role in summary["roles"]:
        lines = (undisturbed / "logs" / f"{role}.log").read_text().splitlines()
        assert [line.partition(": ")[2] for line in lines] == ["linked; playing epochs 1 to 12", "dismissed"]
    assert not (undisturbed / "traffic_lost.csv").exists()


def test_a_killed_role_costs_the_epochs_since_the_checkpoint_and_their_traffic_stands_apart(
    undisturbed, tmp_path
):
    play(RUN.replace("epochs=12", "epochs=2"), tmp_path)
    injector = FaultInjector({5: signalling("1", signal.SIGKILL)})
    play(RUN, tmp_path, injector)
    assert results_of(tmp_path) == results_of(undisturbed)
    (recovery,) = summary_of(tmp_path)["recoveries"]
    assert recovery["back_to"] == 2 and recovery["epoch"] >= 5
    assert "role 1 was killed by SIGKILL" in injector.notices[0] and "recovery 1 of 3" in injector.notices[0]
    lost = pd.read_csv(tmp_path / "traffic_lost.csv").query("kind == 'improvement'")
    assert lost["frames"].tolist() == [4 * (recovery["epoch"] - 2)] * 2


@pytest.mark.parametrize(
    ("words", "role", "number"),
    [
        ("checkpoint_s=0", "env", signal.SIGKILL),
        ("timeout_s=2 recoveries=20", "0", signal.SIGSTOP),
        ("transport=memory", "share-1", signal.SIGKILL),
    ],
)
def test_a_run_that_loses_a_role_ends_as_an_undisturbed_one(undisturbed, tmp_path, words, role, number):
    injector = FaultInjector({2: signalling(role, number)})
    play(f"{RUN} {words}", tmp_path, injector, cores=2)
    assert results_of(tmp_path)[0] == results_of(undisturbed)[0]
    assert any(notice.startswith(f"role {role} ") for notice in injector.notices)
    assert_no_role_is_left(tmp_path)


def test_a_role_may_die_during_a_recovery(undisturbed, tmp_path):
    class Relentless(FaultInjector):
        def notice(self, text):
            if not self.notices:
                signalling("env", signal.SIGKILL)(self)
            super().notice(text)

    play(RUN, tmp_path, Relentless({1: signalling("0", signal.SIGKILL)}))
    assert results_of(tmp_path) == results_of(undisturbed)
    assert [recovery["cause"].split()[1] for recovery in summary_of(tmp_path)["recoveries"]] == ["0", "env"]


@pytest.mark.parametrize("role", ["env", "1"])
def test_without_recoveries_a_death_ends_the_run_at_once_and_is_named(tmp_path, role):
    with pytest.raises(RunFailed, match=f"^role {role} was killed by SIGKILL"):
        play(
            f"{RUN} recoveries=0 timeout_s=3600",
            tmp_path,
            FaultInjector({1: signalling(role, signal.SIGKILL)}),
        )
    assert summary_of(tmp_path)["status"] == "failed"
    assert_no_role_is_left(tmp_path)


def test_recoveries_are_bounded(tmp_path):
    class Fatal(FaultInjector):
        def start(self, totals):
            signalling("0", signal.SIGKILL)(self)

    with pytest.raises(RunFailed, match="recoveries=1 used up"):
        play(f"{RUN} recoveries=1", tmp_path, Fatal())
    assert len(summary_of(tmp_path)["recoveries"]) == 1


@pytest.mark.parametrize(
    ("words", "error", "line"),
    [
        ("protocol.what=raise", "KeyError", "raise KeyError("),
        ("protocol.what=exit", "SystemExit", "sys.exit(0)"),
        ("protocol.what=nan transport=memory", "FloatingPointError: the loss is not finite", "in minimise"),
    ],
)
def test_a_plugins_error_ends_the_run_with_role_epoch_and_traceback(tmp_path, words, error, line):
    with pytest.raises(RunFailed, match=f"^role 1, in epoch 3: {error}") as failure:
        play(f"{MISHAP} epochs=9 {words}", tmp_path)
    assert line in str(failure.value)
    summary = summary_of(tmp_path)
    assert summary["recoveries"] == []
    assert (tmp_path / "checkpoints" / f"epoch-{summary['epochs']:010d}.safetensors").exists()


def test_a_plugin_that_raises_a_cancellation_ends_the_run_too(tmp_path):
    with pytest.raises(RunFailed, match="CancelledError"):
        play(f"{MISHAP} epochs=9 transport=memory protocol.what=cancel", tmp_path)


def test_a_plugin_that_blocks_is_given_up_and_its_log_says_where(tmp_path):
    with pytest.raises(RunFailed, match=r"^role 1 fell silent"):
        play(
            f"{MISHAP} epochs=3 protocol.what=block protocol.seconds=3600 timeout_s=3 recoveries=0", tmp_path
        )
    assert 'failures.py", line' in (tmp_path / "logs" / "1.log").read_text()
    assert_no_role_is_left(tmp_path)


@pytest.mark.parametrize("transport", ["grpc", "memory"])
def test_a_plugin_that_awaits_for_ever_is_named(tmp_path, transport):
    with pytest.raises(RunFailed, match=r"^role 1, in epoch 3: it awaited something other than a frame"):
        play(
            f"{MISHAP} epochs=4 protocol.what=await timeout_s=3 recoveries=0 transport={transport}", tmp_path
        )


@pytest.mark.parametrize("words", ["agents=2", "agents=4 transport=memory protocol.who=all"])
def test_roles_that_are_each_slow_within_the_timeout_finish(tmp_path, words):
    play(
        f"{MISHAP} epochs=4 protocol.what=block protocol.seconds=2 timeout_s=5 recoveries=0 {words}", tmp_path
    )
    assert summary_of(tmp_path)["status"] == "done"


def test_an_interruption_just_after_a_death_does_not_wait_for_the_dead(tmp_path):
    def kill_then_interrupt(run):
        signalling("1", signal.SIGKILL)(run)
        asyncio.get_running_loop().call_later(0.1, run.task.cancel)

    with pytest.raises(asyncio.CancelledError):
        play(f"{RUN} timeout_s=3600", tmp_path, FaultInjector({2: kill_then_interrupt}))
    assert summary_of(tmp_path)["status"] == "interrupted"


@pytest.mark.parametrize("turns", [0, 3, 12, 25])
def test_an_interruption_during_the_start_leaves_no_process(tmp_path, turns):
    class Impatient(FaultInjector):
        def opened(self, folder, metrics_url):
            asyncio.get_running_loop().call_later(turns * 0.004, asyncio.current_task().cancel)

    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(asyncio.CancelledError):
        play(f"{TINY} epochs=100000", tmp_path, Impatient())
    assert summary_of(tmp_path)["status"] == "interrupted"
    wait_until(lambda: set(psutil.Process().children(recursive=True)) <= before)


def test_servers_listen_on_loopback_only(tmp_path):
    hosts = []

    def look(run):
        for pid in (os.getpid(), *map(run.pid, ("env", "0", "1"))):
            own = [link.laddr.ip for link in psutil.Process(pid).net_connections() if link.status == "LISTEN"]
            assert own
            hosts.extend(own)

    play(RUN, tmp_path, FaultInjector({0: look}))
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
