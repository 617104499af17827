"""Every game, protocol, network and transport, small and large, to find where time is lost.

A cell is the time for one step of one agent in one episode, and its ratio to the first in its column.
"""

import functools
from collections.abc import Callable, Iterator

from measure import Timing, print_table, through_cli, through_python
from options import chosen, parser_with_rows, put_examples_on_path

from orchestrator.config import parse_assignments, resolve
from orchestrator.launchers.local.fork_client import shared_fork_server

# Each case plays about this long, going by a first run of two epochs.
SECONDS = 1

SEEDS = {"1 seed": ("seeds=1", through_python), "20 seeds": ("seeds=20", through_python)}
COLUMNS = SEEDS | {f"{name}, CLI": (words, through_cli) for name, (words, _) in SEEDS.items()}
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
    "fishery:Fishery",
]
TOKENS = ["none", "mate", "si-mate", "drive", "mediate", "gifting", "inequity-aversion"]
COMMITMENTS = ["none learner=ppo", "dcl", "dcl protocol.decentralized=true", "mediator", "contract"]
SIZES = ["agents=4", "agents=2", "agents=32", "agents=4 episodes=1", "agents=4 episodes=300"]
UNTUNED = ["agents=7 game.size=11 game.steps=37", "agents=3 learner.hidden=200 learner.layers=3 history=2"]
NETWORKS = ["mlp", "cnn", "gru", "small_cnn:network"]
# The settings that a table's rows share, and those of each row. The first row is the baseline.
TABLES = {
    "agents=4": [f"transport={name}" for name in ("grpc", "mqtt", "memory")],
    "protocol=none transport=memory": [f"game={game}" for game in GAMES],
    "agents=4 transport=memory": [f"protocol={name}" for name in (*TOKENS, "team", "pact", "lio")],
    "game=grid transport=memory": [f"protocol={name}" for name in COMMITMENTS],
    "agents=4 protocol=none game.steps=30 transport=memory": [f"learner.network={name}" for name in NETWORKS],
    "network.window=episode": SIZES + UNTUNED,
}


@functools.cache
def first_run(words: str) -> Timing:
    return through_python(f"{words} epochs=2")


def step_us(words: str, through: Callable[[str], Timing]) -> float:
    plan, timing = resolve(parse_assignments(words.split())), first_run(words)
    # An even number, since LIO's epochs come in pairs.
    epochs = 2 * max(1, round(500 * SECONDS / timing.epoch_ms))
    if epochs > 2 or through is not through_python:
        timing = through(f"{words} epochs={epochs}")
    return 1e3 * timing.seed_epoch_ms / (plan.game.steps * plan.run.episodes * plan.run.agents)


def measure(shared: str, rows: list[str]) -> Iterator[list[str]]:
    first: list[float] = []
    for row in rows:
        times = [step_us(f"{shared} {row} {words}", through) for words, through in COLUMNS.values()]
        first = first or times
        yield [
            f"`{row}`",
            *(f"{us:.1f} µs, {us / base:.2f} ×" for us, base in zip(times, first, strict=True)),
        ]


def main() -> None:
    wanted = parser_with_rows(__doc__).parse_args().rows
    put_examples_on_path()
    with shared_fork_server():
        for shared, (baseline, *others) in TABLES.items():
            if chosen([baseline, *others], wanted):
                rows = [baseline, *chosen(others, wanted)]
                print_table([f"With `{shared}`", *COLUMNS], measure(shared, rows))


if __name__ == "__main__":
    main()
