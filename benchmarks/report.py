"""Times `quidpro report` on a large run: python benchmarks/report.py [SEEDS [EPOCHS]]

Only the first epoch is played. The rest of metrics.csv is noise, in the same columns and number formats.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import orchestrator

seeds, epochs = [*map(int, sys.argv[1:]), *(200, 5000)[len(sys.argv) - 1 :]]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


with tempfile.TemporaryDirectory() as scratch:
    settings = {"agents": 4, "seeds": seeds, "epochs": 1, "game.steps": 5, "transport": "memory"}
    run = orchestrator.run(settings, out=Path(scratch, "run"), timeout_s=600, quiet=True)
    names = list(run.metrics)
    table = np.random.default_rng(0).uniform(0, 1, (seeds * epochs, len(names)))
    table[:, 1], table[:, 0] = np.divmod(np.arange(len(table)) + seeds, seeds)
    counts = np.array([name.startswith("messages") for name in names])
    table[:, counts] *= 20_000
    formats = ["%d", "%d", *np.where(counts[2:], "%d", "%.8g")]
    np.savetxt(run.path / "metrics.csv", table, formats, ",", header=",".join(names), comments="")

    began, spent = time.perf_counter(), cpu_seconds()
    subprocess.run(
        [sys.executable, "-m", "orchestrator", "report", run.path], check=True, capture_output=True
    )
    print(
        f"{seeds} seeds, {epochs} epochs, {(run.path / 'metrics.csv').stat().st_size / 1e6:.0f} MB: "
        f"{time.perf_counter() - began:.1f} s, and {cpu_seconds() - spent:.1f} s of CPU"
    )
