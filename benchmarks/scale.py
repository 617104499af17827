"""How time and memory grow with the job: at ten times the usual size, and with many processes.

A run's first epoch is left out of its times. Memory is the sum of the processes' proportional set sizes
(Linux) after the last.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from measure import print_table
from options import chosen, parser_with_rows, put_examples_on_path

from orchestrator.config import parse_assignments, resolve
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.runtime.capacity import memory_needed
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers import Watcher
from orchestrator.storage.epoch import Epoch
from orchestrator.storage.totals import Totals
from quidpro import Plan, Run

# One board for both rings, so that their frames are alike.
RING = "network.topology=ring game.size=23 game.steps=20"
SIZES = ("agents=4 game.steps=1500", "agents=32 game.steps=20", f"agents=64 {RING}", f"agents=256 {RING}")
CASES = [f"transport={transport} {size}" for transport in ("grpc", "mqtt") for size in SIZES]

# One board for both numbers of agents, so that their observations are alike.
COIN, MORE_AGENTS, MORE_STEPS = "agents=4 game.size=10 game.steps=30", "agents=40", "game.steps=300"
# For each row: its usual size, and what gives it ten times the agents and ten times the steps.
GROWTH = {
    "protocol=none": (COIN, MORE_AGENTS, MORE_STEPS),
    "protocol=pact": (COIN, MORE_AGENTS, MORE_STEPS),
    # Each giver differentiates each neighbour's update, so the job grows with the number of links.
    "protocol=lio network.topology=ring": (COIN, MORE_AGENTS, MORE_STEPS),
    "learner.network=cnn": (COIN, MORE_AGENTS, MORE_STEPS),
    "learner.network=gru": (COIN, MORE_AGENTS, MORE_STEPS),
    "learner.network=small_cnn:network": (COIN, MORE_AGENTS, MORE_STEPS),
    "game=cleanup": ("game.steps=50", None, "game.steps=500"),
    "game=harvest": ("agents=6 game.steps=30", "agents=60", MORE_STEPS),
    "game=fishery:Fishery": ("game.boats=3", "game.boats=30", "game.max_cycles=300"),
}


class Gauge(Watcher):
    """Reads the clocks after the first epoch and after the last, and the memory after the last."""

    def __init__(self, epochs: int) -> None:
        self._epochs = epochs
        self.readings: list[tuple[float, float, int]] = []
        # In MB, with this process first.
        self.memory: list[float] = []

    def epoch(self, epoch: Epoch, totals: Totals) -> None:
        if epoch.number not in (1, self._epochs):
            return
        now, processes = time.monotonic(), [psutil.Process(), *psutil.Process().children(recursive=True)]
        cpu = sum(sum(process.cpu_times()[:2]) for process in processes)
        self.readings.append((now, cpu, sum(counts.frames for counts in totals.traffic.values())))
        if epoch.number == self._epochs:
            self.memory = [process.memory_full_info().pss / 2**20 for process in processes]


class Cost(NamedTuple):
    """The times and frames are those of one epoch."""

    startup_s: float
    megabytes: float
    # Without this process, which may still hold memory from earlier runs.
    workers_mb: float
    seconds: float
    cpu_s: float
    frames: float


def cost_of(plan: Plan) -> Cost:
    gauge = Gauge(plan.run.epochs)
    with tempfile.TemporaryDirectory() as folder:
        startup = Run(run_blocking(Runner(plan, Path(folder), [gauge]).run())).summary["startup_seconds"]
    spent = ((last - first) / (plan.run.epochs - 1) for first, last in zip(*gauge.readings, strict=True))
    return Cost(startup, sum(gauge.memory), sum(gauge.memory[1:]), *spent)


def plan_of(*parts: str) -> Plan:
    """A later part's settings win."""
    return resolve({key: value for part in parts for key, value in parse_assignments(part.split()).items()})


def many_processes(case: str) -> list[str]:
    cost = cost_of(plan := plan_of("epochs=4 episodes=1", case))
    megabytes = (f"{size:,.0f}" for size in (cost.megabytes, memory_needed(plan) / 2**20))
    by_frame = (f"{1e6 * seconds / cost.frames:.0f}" for seconds in (cost.seconds, cost.cpu_s))
    return [f"`{case}`", f"{cost.startup_s:.1f}", *megabytes, *by_frame]


def growth(row: str) -> Iterator[str]:
    size, more_agents, more_steps = GROWTH[row]
    words = "protocol=none transport=memory game_cores=1 seeds=1", row, size
    # The epochs that count are even in number, since LIO's come in pairs.
    usual = cost_of(plan_of(*words, "epochs=13"))
    yield from (f"`{row}`", f"{1e3 * usual.cpu_s:.0f} ms, {usual.workers_mb:,.0f} MB")
    for more in (more_agents, "seeds=10", more_steps):
        if more is None:
            yield ""
        else:
            large = cost_of(plan_of(*words, more, "epochs=5"))
            yield f"{large.cpu_s / usual.cpu_s:.1f} ×, {large.workers_mb - usual.workers_mb:+,.0f} MB"


def main() -> None:
    wanted = parser_with_rows(__doc__).parse_args().rows
    put_examples_on_path()
    if rows := chosen(GROWTH, wanted):
        header = ["In memory", "CPU an epoch, workers' memory", "10 × agents", "10 × seeds", "10 × steps"]
        with shared_fork_server():
            print_table(header, (list(growth(row)) for row in rows))
    # Each of these starts cold.
    if cases := chosen(CASES, wanted):
        header = ["SI-MATE on Coin", "Start-up s", "MB", "MB expected", "µs a frame", "CPU µs a frame"]
        print_table(header, map(many_processes, cases))


if __name__ == "__main__":
    main()
