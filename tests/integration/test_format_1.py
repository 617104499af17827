"""Run folders of format 1, which every later release must load and resume. Never make them anew."""

import shutil
from pathlib import Path

import pandas as pd
import safetensors.numpy

import orchestrator
from orchestrator.analysis.traffic import by_kind, by_link
from orchestrator.config import gather, resolve
from orchestrator.storage.results import Run

# As release 0.1.0 wrote it.
FOLDER = Path(__file__).parents[1] / "format-1"
# With the files, columns, settings and state that release 0.2.0 added.
PACT = FOLDER.with_name("format-1-release-0.2.0")
NEVER_COUNTED = ["payload_bytes", "empty_frames", "seal_bytes"]


def saved(folder, epoch):
    return safetensors.numpy.load_file(folder / "checkpoints" / f"epoch-{epoch:010d}.safetensors")


def weights(folder, epoch, learner="0/learner"):
    state = saved(folder, epoch)
    return state[f"{learner}/actor/weights"], state[f"{learner}/actor/steps"]


def test_it_loads():
    metrics = orchestrator.load(FOLDER)
    assert metrics[["epoch", "seed"]].to_numpy().tolist() == [[e, s] for e in (1, 2, 3) for s in (0, 1)]
    assert metrics["efficiency"].notna().all()
    assert Run(FOLDER).traffic[NEVER_COUNTED].isna().all(axis=None)


def test_it_is_reported_by_its_messages(tmp_path):
    page = orchestrator.report(FOLDER, out=tmp_path, quiet=True)
    assert "Welfare against the messages" in page.read_text() and list(tmp_path.glob("traffic-*.png"))
    (totals,) = map(pd.read_csv, tmp_path.glob("traffic-totals-*.csv"))
    assert totals[NEVER_COUNTED].isna().all(axis=None) and totals["bytes"].sum() == 9116
    (layers,) = map(pd.read_csv, tmp_path.glob("traffic-layers-*.csv"))
    assert layers["socket_bytes"].tolist() == [2614 + 2844, 2 * (3918 + 1346)]
    assert layers[["payload_bytes", "segments", "measured_with"]].isna().all(axis=None)


def test_it_resumes_from_its_own_state(fork_server, tmp_path):
    run = orchestrator.resume(shutil.copytree(FOLDER, tmp_path / "run"), epochs=4, quiet=True)
    cells, original = (pd.read_csv(folder / "metrics.csv", dtype=str) for folder in (run.path, FOLDER))
    assert cells.drop(columns="payload_bytes")[:6].equals(original)
    assert run.metrics["epoch"].max() == 4 and run.metrics["efficiency"].notna().all()
    # Other processors round otherwise, so the new rows are not compared. One update moves a weight by little.
    (before, _), (after, steps) = weights(FOLDER, 3), weights(run.path, 4)
    assert steps.tolist() == [4, 4] and 0 < abs(after - before).max() < 0.002
    assert run.summary["train_seconds"] > Run(FOLDER).summary["train_seconds"]

    # The new epoch has a payload, but no total passes for that of all four.
    assert run.metrics["payload_bytes"].notna().tolist() == [False] * 6 + [True] * 2
    assert by_kind(run)[NEVER_COUNTED].isna().all(axis=None) and by_link(run)["segments"].isna().all()
    assert (by_link(run)["bytes"] > by_link(Run(FOLDER))["bytes"]).all()
    assert [stage["from_epoch"] for stage in run.summary["measured_with"]] == [4]
    assert not (run.path / "traffic_lost.csv").exists()
    again = orchestrator.resume(run.path, epochs=5, quiet=True, transport="memory")
    assert again.traffic[NEVER_COUNTED].isna().all(axis=None)
    assert [(one["from_epoch"], one["tls"]) for one in again.summary["measured_with"]] == [
        (4, False),
        (5, None),
    ]


def test_the_pact_loads_and_its_typed_settings_are_taken():
    metrics = orchestrator.load(PACT)
    assert metrics["drift_factor"].tolist() == [1, 1.25, 1.5]
    assert metrics[["payoff_0", "agreement_rate_pool-0.5", "payload_bytes"]].notna().all(axis=None)
    assert Run(PACT).traffic[NEVER_COUNTED].sum().tolist() == [6276, 0, 0]
    assert resolve(gather(PACT / "typed.yaml", {})).run.game.options["view"] == "centred"


def test_the_pact_is_reported_with_its_payoffs_and_layers(tmp_path):
    orchestrator.report(PACT, out=tmp_path, quiet=True)
    (returns,) = tmp_path.glob("returns-means-*.csv")
    assert "payoff" in returns.read_text().lower()
    (layers,) = map(pd.read_csv, tmp_path.glob("traffic-layers-*.csv"))
    assert layers[["payload_bytes", "segments"]].to_numpy().tolist() == [[36, 34], [6240, 122]]


def test_the_pact_resumes_from_its_own_state(fork_server, tmp_path):
    run = orchestrator.resume(shutil.copytree(PACT, tmp_path / "run"), epochs=4, quiet=True)
    cells, original = (pd.read_csv(folder / "metrics.csv", dtype=str) for folder in (run.path, PACT))
    assert cells[original.columns][:3].equals(original) and run.metrics["drift_factor"][3] == 1.75
    learner = "0/protocol/policies/pool-0.5"
    (before, _), (after, steps) = weights(PACT, 3, learner), weights(run.path, 4, learner)
    assert steps.tolist() == [4] and 0 < abs(after - before).max() < 0.002
    # One epoch's three offers would count for no more than 3.
    assert saved(run.path, 4)["0/protocol/bargainer/pool-0.5/offered"] > 8
    assert run.traffic["payload_bytes"].sum() == 6276 * 4 / 3
