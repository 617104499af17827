"""A run folder with a damaged file is refused with that file's name and the cause."""

import contextlib
import shutil
from pathlib import Path

import pytest

from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.storage.files import parsing
from orchestrator.storage.metrics_file import MetricsFile
from orchestrator.storage.results import Run, stored_plan
from orchestrator.storage.run_folder import RunFolder
from quidpro.errors import BadInput


@pytest.fixture
def folder(tmp_path):
    path = shutil.copytree(Path(__file__).parents[1] / "format-1", tmp_path / "run")
    (path / "origins.json").write_text('{"borrowed": {}}')
    return path


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("summary.json", '"epochs": 3', '"epochs": [3]', "epochs: input should be a valid integer"),
        ("summary.json", '"mean"', '"meant"', "it has no final.efficiency.mean"),
        ("origins.json", '{"borrowed": {}}', "null", "it holds no keys"),
        ("origins.json", "{}", '{"0": {"run": "", "seeds": []}}', "borrowed.0.run: it must be"),
        ("config.yaml", "seeds: 2\n", "", "it has no seeds"),
        ("config.yaml", "seed: 0", "seed: first", "seed: input should be a valid integer"),
        ("config.yaml", "hidden:", "hiden:", "learner.hiden is not a setting"),
        ("config.yaml", "seeds: 2", "seeds: 3", "trained with seeds=2"),
        ("traffic.csv", "kind", "sort", "the column kind is missing"),
        ("traffic.csv", ",153", ",15 3", "the column bytes holds '15 3'"),
        ("traffic.csv", ",153", ",inf", "the column bytes holds 'inf'"),
        ("traffic.csv", ",153", ",15,3", "Expected 8 fields in line 2, saw 9"),
    ],
)
def test_damage_is_named(folder, name, old, new, cause):
    edit(folder / name, old, new)
    with pytest.raises(BadInput, match=cause) as refusal:
        _ = Run(folder).origins, Run(folder).traffic, TrainedRun(folder)
    assert name in str(refusal.value)


def test_a_resume_does_without_damaged_totals(folder):
    edit(folder / ".reached.json", '"recoveries": []', '"recoveries": 1')
    writer = RunFolder(folder, stored_plan(Run(folder))[1].run)
    with contextlib.closing(writer.metrics):
        totals = writer.reopen(print).totals
    assert (totals.epoch, totals.recoveries) == (3, [])


def test_a_resume_fills_up_a_short_row(folder):
    edit(folder / "metrics.csv", ",0.097033285", "")
    with contextlib.closing(MetricsFile(path := folder / "metrics.csv", range(2))) as metrics:
        metrics.reopen(3, {}, print)
        assert metrics.final_figures()["efficiency"]["mean"] == 0
    assert {line.count(",") for line in path.read_text().splitlines()} == {16}


def test_keys_of_a_later_release_are_kept(folder):
    edit(folder / "summary.json", '"mean"', '"median": 1, "mean"')
    assert Run(folder).summary["final"]["efficiency"]["median"] == 1


def test_a_refusal_is_not_taken_for_damage():
    with pytest.raises(BadInput, match=r"^choose another folder"), parsing(Path("exploit.json")):
        raise BadInput("choose another folder")
