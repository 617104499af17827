"""metrics.csv after a person or a spreadsheet has had it, and folders as people type them."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orchestrator
from orchestrator.cli.app import main
from orchestrator.config import parse_assignments
from orchestrator.storage.locking import lock_folder
from orchestrator.storage.metrics_file import MetricsFile
from orchestrator.storage.metrics_reader import read_metrics
from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput
from tests.support.failures import TINY, FaultInjector, files_of, play

pytestmark = pytest.mark.usefixtures("fork_server")

RUN = f"{TINY} protocol=mate seeds=2 transport=memory"
SETTINGS = parse_assignments(RUN.split())


@pytest.fixture(scope="module")
def runs(fork_server, tmp_path_factory):
    return {n: play(f"{RUN} epochs={n}", tmp_path_factory.mktemp("run"), cores=1) for n in (3, 5)}


@pytest.fixture
def folder(runs, tmp_path):
    return shutil.copytree(runs[3], tmp_path / "sweep" / "run")


def save_again(folder, change):
    path = folder / "metrics.csv"
    saved = change(path.read_text().splitlines())
    path.write_bytes(saved if isinstance(saved, bytes) else "".join(f"{line}\n" for line in saved).encode())
    return path.read_bytes()


def by_excel(lines):
    """With a byte-order mark, Windows' line ends but for the last, notes, and sorted by seed."""
    rows = [f"{row},{note}" for row, note in zip(sorted(lines[1:]), ['"odd, é"', *[""] * 99], strict=False)]
    return "\r\n".join([f"{lines[0]},notes", *rows]).encode("utf-8-sig")


@pytest.mark.parametrize(
    "change",
    [
        by_excel,
        lambda lines: [f"{line},," for line in (*lines, "", "")],
        lambda lines: [",".join(f'"{cell}"' for cell in reversed(line.split(","))) for line in lines],
        lambda lines: "".join(f"{line},café\n" for line in lines).encode("cp1252"),
    ],
)
def test_a_copy_with_the_same_numbers_reads_the_same(runs, folder, change):
    save_again(folder, change)
    pd.testing.assert_frame_equal(
        orchestrator.load(folder), orchestrator.load(runs[3]), check_dtype=False, check_like=True
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lines: lines[:-2], "seed 0 and epoch 3 is missing"),
        (lambda lines: lines[::2], "seed 0 and epoch 1 is missing"),
        (lambda lines: [], "seed 0 and epoch 1 is missing"),
        (lambda lines: [*lines, lines[1]], "seed 0 and epoch 1 is there twice"),
        (lambda lines: [*lines, f"7{lines[1][1:]}"], "seed 7 and epoch 1 is not one of this run"),
        (lambda lines: [*lines, "Total,,5"], "the column seed holds 'Total'"),
        (lambda lines: [line.replace(",", ";") for line in lines], "commas between, and begins 'seed;"),
        (lambda lines: [line.rpartition(",")[0] for line in lines], r"the column \w+ is missing"),
        (lambda lines: [lines[0], *(line[:-5] for line in lines[1:])], "rounded or edited"),
    ],
)
def test_any_other_copy_is_refused_with_the_cause_and_left_as_it_is(folder, change, cause):
    save_again(folder, change)
    before = files_of(folder)
    for command in (
        lambda: orchestrator.load(folder),
        lambda: orchestrator.report(folder),
        lambda: orchestrator.resume(folder, epochs=5, quiet=True),
        lambda: orchestrator.sweep(SETTINGS, epochs=3, out=folder.parent, quiet=True),
    ):
        with pytest.raises(BadInput, match=cause):
            command()
    assert files_of(folder) == before


def test_commands_that_need_only_the_checkpoints_name_the_damage_and_go_on(folder, tmp_path, capsys):
    save_again(folder, lambda lines: lines[:-1])
    assert len(orchestrator.evaluate(folder, epochs=1, out=tmp_path / "eval", quiet=True).metrics) == 2
    assert main(["overhead", str(folder), "--recorded", "--out", str(tmp_path / "costs")]) == 0
    assert capsys.readouterr().err.count("seed 1 and epoch 3 is missing") == 2


def test_a_resume_goes_on_from_a_spreadsheets_copy_and_keeps_it(runs, folder):
    saved, injector = save_again(folder, by_excel), FaultInjector()
    play(f"{RUN} epochs=5", folder, injector, cores=1)
    assert (folder / "metrics.csv").read_bytes() == (runs[5] / "metrics.csv").read_bytes()
    assert (folder / "metrics-edited-1.csv").read_bytes() == saved
    assert "metrics-edited-1.csv" in injector.notices[0]


def test_saving_over_the_file_during_the_run_loses_nothing(runs, tmp_path):
    saved = []
    actions = {
        2: lambda run: saved.append(save_again(run.folder, lambda lines: by_excel(lines[:3]))),
        3: lambda run: (run.folder / "metrics.csv").unlink(),
        5: lambda run: saved.append(save_again(run.folder, lambda lines: [lines[0], *sorted(lines[1:])])),
    }
    play(f"{RUN} epochs=5", tmp_path, FaultInjector(actions), cores=1)
    assert (tmp_path / "metrics.csv").read_bytes() == (runs[5] / "metrics.csv").read_bytes()
    assert [path.read_bytes() for path in sorted(tmp_path.glob("metrics-edited-*"))] == saved


def test_an_infinite_figure_has_no_final_mean(tmp_path):
    file = MetricsFile(tmp_path / "metrics.csv", range(2))
    file.reopen(0, {}, print)
    for epoch, odds in enumerate(([0, np.inf], [0, 0]), 1):
        file.append(epoch, {"odds": np.array(odds, float)})
    file.close()
    assert json.dumps(file.final_figures()) == '{"odds": {"mean": null, "std": null}}'


def test_the_mean_that_0_1_0_stated_for_an_infinite_figure_is_not_taken_for_an_edit(tmp_path):
    (path := tmp_path / "metrics.csv").write_text("seed,epoch,efficiency,odds\n0,1,1,inf\n0,2,3,4\n")
    summary = {"epochs": 2, "final": {"efficiency": {"mean": 2}, "odds": {"mean": 4}}}
    assert read_metrics(path, range(1), summary)["odds"].tolist() == [np.inf, 4]


def test_a_resume_drops_an_empty_column_unless_the_run_logs_it(tmp_path):
    (path := tmp_path / "metrics.csv").write_text("seed,epoch,efficiency,odds,notes\n0,1,1,,\n")
    file = MetricsFile(path, range(1))
    file.reopen(1, {}, pytest.fail)
    file.append(2, {"efficiency": np.array([3.0]), "odds": np.array([np.nan])})
    file.close()
    assert path.read_text() == "seed,epoch,efficiency,odds\n0,1,1,\n0,2,3,\n"


def test_a_tilde_is_the_home_folder_in_every_command(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run = orchestrator.run(SETTINGS, epochs=1, trace={"epochs": 1}, out="~/a", quiet=True)
    assert run.path == home / "a" and len(run.traffic) and len(orchestrator.load(Path("~/a"))) == 2
    assert orchestrator.resume("~/a", quiet=True).path == run.path
    orchestrator.evaluate("~/a", epochs=1, borrow={1: "~/a"}, out="~/b", quiet=True)
    orchestrator.sweep(SETTINGS, epochs=1, out="~/c", quiet=True)
    assert orchestrator.report("~/a", quiet=True) == home / "a/report/report.html"
    assert main(["overhead", "~/a", "--recorded", "--out=~/d"]) == main(["trace", "~/a"]) == 0
    assert sorted(path.name for path in home.iterdir()) == ["a", "b", "c", "d"]
    assert list(tmp_path.iterdir()) == [home]
    assert as_path(as_path("./~/a")) == tmp_path / "~/a"


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_without_flock_a_stale_lock_says_how_to_go_on(tmp_path, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    (lock := tmp_path / ".lock").write_text("4242\nanother-node\n")
    with pytest.raises(BadInput, match=f"delete {lock}"), lock_folder(tmp_path):
        pass
    lock.unlink()
    with lock_folder(tmp_path):
        assert lock.exists()
