"""Every game, protocol family and transport, small and large, to find where time is lost.

Each row's last column is its cost per step of one agent, as a ratio to the first row of its table.
"""

import argparse
from collections.abc import Iterator

from measure import print_table, through_python

from orchestrator.config import parse_assignments, resolve
from orchestrator.launchers.nursery import warm_nursery

FAST = "transport=memory network.window=episode"
TABLES = {
    "games": [
        f"game={game} protocol=none {FAST} seeds=20 episodes=10 epochs={epochs}"
        for game, epochs in {
            "coin agents=4": 8,
            "harvest agents=6": 2,
            "ipd": 10,
            "grid": 50,
            "public-goods agents=5": 100,
        }.items()
    ],
    "protocols": [
        f"agents=4 protocol={protocol} transport=memory seeds=4 epochs=4"
        for protocol in ("none", "mate", "si-mate", "drive", "mediate", "gifting", "inequity-aversion", "dcl")
    ],
    "transports": [
        f"agents=4 transport={transport} seeds={seeds} epochs=3"
        for transport in ("grpc", "mqtt", "memory")
        for seeds in (1, 20)
    ],
    "sizes": [
        f"{size} network.window=episode"
        for size in (
            "agents=4 epochs=10",
            "agents=2 epochs=10",
            "agents=32 epochs=2",
            "agents=4 episodes=1 epochs=10",
            "agents=4 episodes=1000 epochs=2",
            "agents=4 seeds=100 epochs=2",
        )
    ],
}


def measure(cases: list[str]) -> Iterator[list[str]]:
    first = 0.0
    for words in cases:
        plan, timing = resolve(parse_assignments(words.split())), through_python(words)
        step_us = 1e3 * timing.seed_epoch_ms / (plan.game.steps * plan.run.episodes * plan.run.agents)
        first = first or step_us
        yield [f"`{words}`", f"{timing.epoch_ms:,.0f}", f"{step_us:.1f}", f"{step_us / first:.2f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, help="one table")
    only = parser.parse_args().only
    with warm_nursery():
        for name in [only] if only else TABLES:
            print_table([name.title(), "ms an epoch", "µs a step and agent", "Cost"], measure(TABLES[name]))


if __name__ == "__main__":
    main()
