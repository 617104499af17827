"""A run folder of format 1, which every later release must load and resume. Never make it anew."""

import shutil
from pathlib import Path

import safetensors.numpy

import orchestrator
from orchestrator.storage.results import Run

FOLDER = Path(__file__).parents[1] / "format-1"


def weights(folder, epoch):
    state = safetensors.numpy.load_file(folder / "checkpoints" / f"epoch-{epoch:010d}.safetensors")
    return state["0/learner/actor/weights"], state["0/learner/actor/steps"]


def test_it_loads():
    metrics = orchestrator.load(FOLDER)
    assert metrics[["epoch", "seed"]].to_numpy().tolist() == [[e, s] for e in (1, 2, 3) for s in (0, 1)]
    assert metrics["efficiency"].notna().all()


def test_it_resumes_from_its_own_state(fork_server, tmp_path):
    run = orchestrator.resume(shutil.copytree(FOLDER, tmp_path / "run"), epochs=4, quiet=True)
    assert (run.path / "metrics.csv").read_bytes().startswith((FOLDER / "metrics.csv").read_bytes())
    assert run.metrics["epoch"].max() == 4 and run.metrics["efficiency"].notna().all()
    # Other processors round otherwise, so the new rows are not compared. One update moves a weight by little.
    (before, _), (after, steps) = weights(FOLDER, 3), weights(run.path, 4)
    assert steps.tolist() == [4, 4] and 0 < abs(after - before).max() < 0.002
    assert run.summary["train_seconds"] > Run(FOLDER).summary["train_seconds"]
