import asyncio
import json
import select
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pandas as pd
import psutil
import pytest

import orchestrator
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from quidpro.errors import BadInput, RunFailed
from tests.support.failures import TINY, FaultInjector, files_of, play, results_of, signalling, summary_of
from tests.support.runs import command_that_heeds, plan_for, wait_until

pytestmark = pytest.mark.usefixtures("fork_server")

# MEDIATE's token carries over from epoch to epoch, beside the weights and the optimiser.
RUN = f"{TINY} protocol=mediate seeds=2 learner.decay_epochs=6"


@pytest.fixture(scope="module")
def whole(fork_server, tmp_path_factory):
    return play(f"{RUN} epochs=8", tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def first_half(fork_server, tmp_path_factory):
    return play(f"{RUN} epochs=4 checkpoint_s=0", tmp_path_factory.mktemp("half"))


@pytest.fixture
def half(first_half, tmp_path):
    """Four epochs, with checkpoints of the last two."""
    return shutil.copytree(first_half, tmp_path / "half")


def checkpoint(folder, epoch):
    return folder / "checkpoints" / f"epoch-{epoch:010d}.safetensors"


def test_an_extended_run_equals_one_that_was_never_stopped(whole, half):
    assert results_of(play(f"{RUN} epochs=8", half)) == results_of(whole)
    assert sorted((half / "checkpoints").iterdir()) == [checkpoint(half, 4), checkpoint(half, 8)]


def test_a_run_may_change_transport_but_then_claims_no_count_of_bytes(whole, half):
    play(f"{RUN} epochs=6 transport=memory", half, cores=2)
    play(f"{RUN} epochs=8", half)
    assert results_of(half)[0] == results_of(whole)[0]
    mixed, plain = (pd.read_csv(folder / "traffic.csv") for folder in (half, whole))
    of_frames = ["bytes", "empty_frames"]
    assert mixed[of_frames].isna().all(axis=None)
    assert mixed.drop(columns=of_frames).equals(plain.drop(columns=of_frames))


def test_resuming_a_finished_run_changes_nothing(half):
    before, injector = files_of(half), FaultInjector()
    play(f"{RUN} epochs=4 transport=memory", half, injector)
    assert files_of(half) == before and "has finished its 4 epochs" in injector.notices[0]


def test_a_kill_between_the_last_checkpoint_and_the_summary_needs_no_further_epoch(half):
    before = results_of(half)
    for name in ("summary.json", "traffic.csv"):
        (half / name).unlink()
    assert results_of(play(f"{RUN} epochs=4", half)) == before and summary_of(half)["status"] == "done"


def test_a_kill_before_the_first_checkpoint_leaves_a_run_that_resumes(whole, half):
    (half / "summary.json").unlink()
    for epoch in (3, 4):
        checkpoint(half, epoch).rename(half / "checkpoints" / f".{checkpoint(half, epoch).name}.part")
    (half / ".metrics.csv.part").touch()
    assert results_of(play(f"{RUN} epochs=8", half)) == results_of(whole)
    assert not list(half.rglob("*.part"))


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_a_damaged_checkpoint_gives_way_to_the_one_before_and_says_so(whole, half, damage):
    checkpoint(half, 4).write_bytes(damage(checkpoint(half, 4).read_bytes()))
    with (half / "metrics.csv").open("ab") as file:
        file.write(b"0,5,0.")
    injector = FaultInjector({4: lambda run: run.notices.append("played again")})
    assert results_of(play(f"{RUN} epochs=8", half, injector)) == results_of(whole)
    assert injector.notices[0].startswith(f"{checkpoint(half, 4)} is damaged")
    assert injector.notices[1:] == ["played again"]


def test_a_run_with_no_whole_checkpoint_starts_again_and_keeps_its_rows(half):
    before, injector = results_of(half), FaultInjector()
    for epoch in (3, 4):
        checkpoint(half, epoch).write_bytes(b"")
    assert results_of(play(f"{RUN} epochs=4", half, injector)) == before
    assert (half / "metrics-earlier-1.csv").read_bytes() == before[0]
    assert "metrics-earlier-1.csv" in injector.notices[-1]


def test_a_resume_books_what_it_undoes_and_remembers_the_recoveries(whole, half):
    class Doomed(FaultInjector):
        def epoch(self, epoch, totals):
            if epoch.number == 5:
                signalling("0", signal.SIGKILL)(self)

    with pytest.raises(RunFailed, match="used up"):
        play(f"{RUN} epochs=30 recoveries=1", half, Doomed())
    failed = summary_of(half)
    assert results_of(play(f"{RUN} epochs=8", half)) == results_of(whole)
    assert summary_of(half)["recoveries"] == failed["recoveries"]
    undone = failed["recoveries"][0]["epoch"] - 4 + failed["epochs"] - 4
    assert (
        pd.read_csv(half / "traffic_lost.csv").query("kind == 'action'")["frames"].tolist()
        == [4 * undone] * 2
    )


def test_a_resume_with_another_torch_says_so(half):
    summary, injector = summary_of(half), FaultInjector()
    summary["versions"]["torch"] = "1.0"
    (half / "summary.json").write_text(json.dumps(summary))
    play(f"{RUN} epochs=5 transport=memory", half, injector, cores=1)
    assert [notice.split(",")[0] for notice in injector.notices] == ["The run was made with torch 1.0"]


def test_a_folder_that_no_run_wrote_is_left_as_it_is(tmp_path):
    (tmp_path / "config.yaml").write_text("protocol: mate  # mine\n")
    (tmp_path / "metrics.csv").write_text("my,own\n")
    before = files_of(tmp_path)
    with pytest.raises(BadInput, match="not a run folder"):
        orchestrator.resume(tmp_path)
    assert files_of(tmp_path) == before


def test_archived_rows_are_kept_when_their_run_starts_again(half):
    shutil.rmtree(half / "checkpoints")
    (half / "summary.json").unlink()
    rows = (half / "metrics.csv").read_bytes()
    orchestrator.resume(half, quiet=True, epochs=1, transport="memory")
    assert (half / "metrics-earlier-1.csv").read_bytes() == rows


def test_a_run_in_an_emptied_folder_inherits_no_traffic(half):
    for path in half.glob("[!.]*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    orchestrator.run("demo", out=half, quiet=True, epochs=1, transport="memory")
    assert not (half / "traffic_lost.csv").exists()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"protocol": "none"}, "protocol: the run has mediate"),
        ({"mqtt.url": "mqtt://localhost"}, "mqtt.url does not apply"),
        ({"quiet": True}, "quiet is not a setting"),
    ],
)
def test_a_refused_change_is_named_as_it_was_given(first_half, change, reason):
    with pytest.raises(BadInput, match=reason):
        orchestrator.resume(first_half, change)


def drop_a_row(folder):
    lines = (folder / "metrics.csv").read_bytes().splitlines(keepends=True)
    (folder / "metrics.csv").write_bytes(b"".join(lines[:3] + lines[4:]))


def set_format(folder):
    (folder / "summary.json").write_text(json.dumps(summary_of(folder) | {"format": 2}))


def edit_config(folder):
    (folder / "config.yaml").write_text((folder / "config.yaml").read_text().replace("lr: 0.001", "lr: 0.5"))


@pytest.mark.parametrize(
    ("inject", "settings", "reason"),
    [
        (lambda folder: None, {"seeds": 3}, "seeds: the run has 2"),
        (lambda folder: (folder / "summary.json").unlink(), {"epochs": 3}, "has already finished 4"),
        (edit_config, {}, "learner.lr: the run has 0.001, and 0.5 would make it another experiment"),
        (drop_a_row, {}, "the row of seed 0 and epoch 2 is missing"),
        (lambda folder: [checkpoint(folder, n).unlink() for n in (3, 4)], {}, "has lost its checkpoints"),
        (set_format, {}, "of format 2, and this release reads format 1"),
    ],
)
def test_a_resume_that_cannot_go_on_says_why_and_changes_nothing(half, inject, settings, reason):
    inject(half)
    before = files_of(half)
    with pytest.raises(BadInput, match=reason):
        orchestrator.resume(half, quiet=True, **{"epochs": 8} | settings)
    assert files_of(half) == before


def test_a_folder_that_holds_a_run_is_never_overwritten(half):
    before = files_of(half)
    with pytest.raises(BadInput, match="never overwritten"):
        run_blocking(Runner(plan_for(TINY), half).run())
    assert files_of(half) == before


def test_two_commands_cannot_write_one_folder(whole, half):
    def intrude(run):
        with pytest.raises(BadInput, match="in use by another command"):
            play(f"{RUN} epochs=9", half)
        run.notice("refused")

    injector = FaultInjector({5: intrude})
    assert results_of(play(f"{RUN} epochs=8", half, injector)) == results_of(whole)
    assert injector.notices == ["refused"] and "epochs: 8" in (half / "config.yaml").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_leaves_a_run_that_resumes(whole, half):
    class Hoarder(FaultInjector):
        def epoch(self, epoch, totals):
            (half / ".summary.json.part").symlink_to("/dev/full")
            (half / "checkpoints" / f".{checkpoint(half, epoch.number).name}.part").symlink_to("/dev/full")

    with pytest.raises(RunFailed, match=r"^No space left on device .* `quidpro resume"):
        play(f"{RUN} epochs=8 checkpoint_s=0", half, Hoarder())
    assert results_of(play(f"{RUN} epochs=8", half)) == results_of(whole)


def test_an_interruption_during_a_checkpoint_still_takes_it(whole, half):
    with pytest.raises(asyncio.CancelledError):
        play(f"{RUN} epochs=8 checkpoint_s=0", half, FaultInjector({6: lambda run: run.task.cancel()}))
    assert summary_of(half)["epochs"] == 6 and checkpoint(half, 6).exists()
    assert results_of(play(f"{RUN} epochs=8", half)) == results_of(whole)


def test_ctrl_c_keeps_every_finished_epoch_and_leaves_no_process(half):
    with command_that_heeds([signal.SIGINT], "resume", half, "epochs=100000", "checkpoint_s=3600") as command:
        wait_until(lambda: (half / "metrics.csv").read_bytes().count(b"\n") > 20, seconds=150)
        children = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(signal.SIGINT)
        errors = command.communicate()[1]
    assert command.returncode == 130 and errors.endswith("quidpro: interrupted\n")
    assert "Traceback" not in errors and not any(child.is_running() for child in children)
    epoch = pd.read_csv(half / "metrics.csv")["epoch"].max()
    assert checkpoint(half, epoch).exists() and f"goes on from epoch {epoch}." in errors
    assert (summary_of(half)["status"], summary_of(half)["epochs"]) == ("interrupted", epoch)


def test_a_hangup_and_a_termination_together_act_as_one_ctrl_c(half):
    numbers = [signal.SIGHUP, signal.SIGTERM]
    with command_that_heeds(numbers, "resume", half, "epochs=9", "launcher=manual") as command:
        wait_until((half / "credentials" / "env.json").exists, seconds=150)
        for number in numbers:
            command.send_signal(number)
        command.communicate()
    assert command.returncode == 130 and summary_of(half)["status"] == "interrupted"


def test_four_runs_at_once_stay_apart_whatever_proxy_is_set(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        # A fork server of their own, so that the workers see these variables.
        monkeypatch.setattr("orchestrator.launchers.local.fork_client._shared", [])
        all_playing = Barrier(4, timeout=150)

        def one(seed):
            injector = FaultInjector({1: lambda run: all_playing.wait()})
            return play(f"{TINY} epochs=8 seed={seed} timeout_s=150", tmp_path / str(seed), injector)

        with shared_fork_server(), ThreadPoolExecutor(4) as pool:
            folders = list(pool.map(one, range(4)))
            stacked = play(f"{TINY} epochs=8 seeds=4 transport=memory", tmp_path / "stacked")
        assert not select.select([proxy], [], [], 0)[0]
    apart = pd.concat([pd.read_csv(folder / "metrics.csv") for folder in folders])
    assert apart.sort_values(["epoch", "seed"], ignore_index=True).equals(
        pd.read_csv(stacked / "metrics.csv")
    )
