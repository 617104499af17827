"""Every game, protocol and transport, small and large, to find where time is lost.

A cell is the time for one step of one agent in one episode, and its ratio to the first in its column.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import NamedTuple

from measure import Timing, print_table, through_cli, through_python

from orchestrator.config import parse_assignments, resolve
from orchestrator.launchers.local.fork_client import shared_fork_server

# Each case plays about this long, going by a first run of two epochs.
SECONDS = 1


class Table(NamedTuple):
    shared: str
    rows: list[str]
    columns: dict[str, tuple[str, Callable[[str], Timing]]]


SEEDS = {"1 seed": ("seeds=1", through_python), "20 seeds": ("seeds=20", through_python)}
COMMANDS = {f"{name}, CLI": (words, through_cli) for name, (words, _) in SEEDS.items()}
GAMES = [
    "coin agents=4",
    "harvest",
    "cleanup",
    "ipd",
    "stag-hunt",
    "chicken",
    "pd",
    "grid",
    "conflict",
    "public-goods",
]
TOKENS = ["none", "mate", "si-mate", "drive", "mediate", "gifting", "inequity-aversion"]
COMMITMENTS = ["none learner=ppo", "dcl", "dcl protocol.decentralized=true", "mediator", "contract"]
SIZES = ["agents=4", "agents=2", "agents=32", "agents=4 episodes=1", "agents=4 episodes=300"]
UNTUNED = ["agents=7 game.size=11 game.steps=37", "agents=3 learner.hidden=200 learner.layers=3 history=2"]
TABLES = {
    "transports": Table(
        "agents=4", [f"transport={name}" for name in ("grpc", "mqtt", "memory")], SEEDS | COMMANDS
    ),
    "games": Table("protocol=none transport=memory", [f"game={game}" for game in GAMES], SEEDS),
    "tokens": Table("agents=4 transport=memory", [f"protocol={name}" for name in TOKENS], SEEDS),
    "commitments": Table("game=grid transport=memory", [f"protocol={name}" for name in COMMITMENTS], SEEDS),
    "sizes": Table("network.window=episode", SIZES + UNTUNED, SEEDS),
}


def step_us(words: str, through: Callable[[str], Timing]) -> float:
    plan, timing = resolve(parse_assignments(words.split())), through_python(f"{words} epochs=2")
    epochs = max(2, round(1e3 * SECONDS / timing.epoch_ms))
    if epochs > 2 or through is not through_python:
        timing = through(f"{words} epochs={epochs}")
    return 1e3 * timing.seed_epoch_ms / (plan.game.steps * plan.run.episodes * plan.run.agents)


def measure(table: Table) -> Iterator[list[str]]:
    first: list[float] = []
    for row in table.rows:
        times = [
            step_us(f"{table.shared} {row} {words}", through) for words, through in table.columns.values()
        ]
        first = first or times
        yield [
            f"`{row}`",
            *(f"{us:.1f} µs, {us / base:.2f} ×" for us, base in zip(times, first, strict=True)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, help="one table")
    only = parser.parse_args().only
    with shared_fork_server():
        for table in [TABLES[only]] if only else TABLES.values():
            print_table([f"With `{table.shared}`", *table.columns], measure(table))


if __name__ == "__main__":
    main()
