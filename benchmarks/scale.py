"""Start-up, memory and time per frame of large runs: `python benchmarks/scale.py ["key=value ..." ...]`.

Each run starts cold. Its first epoch is left out of the time per frame, and memory is the sum
of all processes' proportional set sizes (Linux) after the last.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from orchestrator.analysis.terminal import show, table
from orchestrator.config import parse_assignments, resolve
from orchestrator.runtime.capacity import memory_needed
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.totals import Totals
from quidpro import Run

# One board for both rings, so that their frames are alike.
RING = "network.topology=ring game.size=23 game.steps=20"
SIZES = ("agents=4 game.steps=1500", "agents=32 game.steps=20", f"agents=64 {RING}", f"agents=256 {RING}")
CASES = [f"transport={transport} {size}" for transport in ("grpc", "mqtt") for size in SIZES]


class Gauge(Watcher):
    """Reads the clocks after the first epoch and after the last, and the memory after the last."""

    def __init__(self, epochs: int) -> None:
        self._epochs = epochs
        self.readings: list[tuple[float, float, int]] = []
        self.memory = 0

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        if epoch.number not in (1, self._epochs):
            return
        now, processes = time.monotonic(), [psutil.Process(), *psutil.Process().children(recursive=True)]
        cpu = sum(sum(process.cpu_times()[:2]) for process in processes)
        self.readings.append((now, cpu, sum(counts.frames for counts in totals.traffic.values())))
        if epoch.number == self._epochs:
            self.memory = sum(process.memory_full_info().pss for process in processes)


def measure(case: str) -> list[str]:
    plan = resolve({"epochs": 4, "episodes": 1} | parse_assignments(case.split()))
    gauge = Gauge(plan.run.epochs)
    with tempfile.TemporaryDirectory() as folder:
        startup = Run(run_blocking(Runner(plan, Path(folder), [gauge]).run())).summary["startup_seconds"]
    seconds, cpu, frames = (last - first for first, last in zip(*gauge.readings, strict=True))
    megabytes = (f"{size / 2**20:,.0f}" for size in (gauge.memory, memory_needed(plan)))
    return [f"{startup:.1f}", *megabytes, f"{1e6 * seconds / frames:.0f}", f"{1e6 * cpu / frames:.0f}"]


if __name__ == "__main__":
    results = table(
        "SI-MATE on Coin", "run", "start-up s", "MB", "MB expected", "µs a frame", "CPU µs a frame"
    )
    for case in sys.argv[1:] or CASES:
        results.add_row(case, *measure(case))
    show(results)
