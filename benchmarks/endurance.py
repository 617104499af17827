"""What a long run costs beside its training: growth in memory, and time for checkpoints.

python benchmarks/endurance.py memory [key=value ...]
python benchmarks/endurance.py checkpoints [key=value ...]
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path

import psutil

from orchestrator.worker import ENVIRONMENT

# Before numpy is imported, as in a worker.
os.environ.update(ENVIRONMENT)

from orchestrator.config import parse_assignments, resolve
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from orchestrator.worker.role_host import RoleHost
from quidpro.v1.control_pb2 import Assignment
from quidpro.wire.credentials import Credentials

DEFAULTS = {
    # Short epochs, since a leak would grow with their number.
    "memory": {
        "game": "ipd",
        "protocol": "si-mate",
        "game.steps": 2,
        "episodes": 2,
        "epochs": 10_000,
        "checkpoint_s": 1,
    },
    "checkpoints": {"agents": 4, "seeds": 5, "network.window": "episode", "epochs": 300},
}


class Scales(Watcher):
    """Reads every process's resident memory after a tenth of the epochs, half of them, and all."""

    def __init__(self, epochs: int) -> None:
        self._due = (epochs // 10, epochs // 2, epochs)
        self.megabytes: dict[str, list[float]] = {}

    def opened(self, folder, metrics_url):
        self._summary = folder / "summary.json"

    def epoch(self, epoch, totals):
        if epoch.number in self._due:
            roles = json.loads(self._summary.read_bytes())["roles"]
            for name, pid in {"orchestrator": os.getpid(), **{r: roles[r]["pid"] for r in roles}}.items():
                self.megabytes.setdefault(name, []).append(psutil.Process(pid).memory_info().rss / 2**20)


def memory(plan, folder: Path) -> None:
    scales = Scales(plan.run.epochs)
    run_blocking(Runner(plan, folder, [scales]).run())
    print(f"Resident MB after 10%, 50% and 100% of {plan.run.epochs} epochs")
    for name, readings in scales.megabytes.items():
        print(f"{name:<14}", *(f"{reading:8.1f}" for reading in readings))


def checkpoints(plan, folder: Path) -> None:
    summary = json.loads((run_blocking(Runner(plan, folder).run()) / "summary.json").read_bytes())
    taken, trained = summary["checkpoint_seconds"], summary["train_seconds"]
    print(f"Taking checkpoints: {taken:.2f} s of {trained:.1f} s, or {taken / trained:.2%}")
    print(f"Copying the state after every epoch: {asyncio.run(share_of_copying(plan)):.2%} of the CPU time")


async def share_of_copying(plan, epochs: int = 10) -> float:
    """All roles in this process, where an epoch is cheapest and the share is highest."""
    plan = plan.with_run(transport="memory")
    assignment = Assignment(plan=plan.model_dump_json(), roles=plan.links, seeds=plan.run.seeds)
    host, copying, kept = RoleHost(assignment, Credentials(worker="", control="", key="")), 0.0, []
    await host.set_up()
    began = time.process_time()
    for epoch in range(1, epochs + 1):
        await host.play(epoch)
        copying -= time.process_time()
        kept = [host.snapshot(), *kept[:5]]
        copying += time.process_time()
    return copying / (time.process_time() - began)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=DEFAULTS)
    parser.add_argument("settings", nargs="*", metavar="key=value")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = resolve(DEFAULTS[arguments.measure] | parse_assignments(arguments.settings))
        {"memory": memory, "checkpoints": checkpoints}[arguments.measure](chosen, Path(scratch))
