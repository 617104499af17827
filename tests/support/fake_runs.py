"""Run folders with figures of a test's choosing."""

import json

import numpy as np
import pandas as pd

from orchestrator.storage.run_folder import RunFolder
from tests.support.runs import plan_for


def fake_run(path, words, status="done", **figures):
    """Each figure is [seed, epoch]."""
    seeds, epochs = np.shape(figures["efficiency"])
    run = plan_for(f"{words} seeds={seeds} epochs={epochs}").run
    path.mkdir(parents=True)
    RunFolder(path, run).create()
    index = pd.MultiIndex.from_product(
        [range(1, epochs + 1), range(run.seed, run.seed + seeds)], names=["epoch", "seed"]
    )
    columns = {name: np.transpose(values).ravel() for name, values in figures.items()}
    pd.DataFrame(columns, index.swaplevel()).to_csv(path / "metrics.csv")
    summary = {"status": status, "epochs": epochs if status == "done" else 0, "train_seconds": 0, "final": {}}
    (path / "summary.json").write_text(json.dumps(summary))
    return path
