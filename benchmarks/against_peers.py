"""quidpro's speed as ratios to its baselines. Measure those on the same machine, and pass them in.

docs/results/speed.md says what each baseline is. A row whose baseline is not given shows no ratio.
"""

import argparse
from collections.abc import Iterator

from measure import print_table, through_cli

COIN = "game=coin agents=4"
BATCHED = "network.window=episode"
BASELINES = {
    "floor": "frames a second of bare gRPC",
    "mate": "ms an epoch of MATE's code on Coin with 4 agents",
    "mate-pair": "the same per seed, with a copy on each core",
    "compiled": "ms a seed and epoch of the same training compiled with JAX",
    "harvest-pair": "ms a seed and epoch of MATE's code on Harvest with 6 agents, with a copy on each core",
    "dcl-pd": "ms an update of DCL's code on pd",
    "dcl-grid": "the same on grid",
    "dcl-conflict": "the same on conflict",
}
DCL = {"pd": "epochs=500", "grid": "epochs=150", "conflict": "protocol.plan_steps=2 epochs=150"}
# The settings of a run, and the baselines that it is set beside.
CASES = {
    f"{COIN} protocol=mate epochs=20": ["floor", "mate"],
    f"{COIN} protocol=si-mate epochs=10": ["floor"],
    f"{COIN} protocol=mate {BATCHED} seeds=10 epochs=25": ["mate-pair"],
    f"{COIN} protocol=mate {BATCHED} seeds=20 epochs=30": ["mate-pair"],
    f"{COIN} protocol=si-mate {BATCHED} transport=memory seeds=2 epochs=100": ["compiled"],
    f"{COIN} protocol=si-mate {BATCHED} transport=memory seeds=20 epochs=100": ["compiled"],
    f"{COIN} protocol=si-mate transport=memory seeds=20 epochs=20": ["compiled"],
    f"game=harvest agents=6 protocol=mate {BATCHED} transport=memory seeds=10 epochs=12": ["harvest-pair"],
    **{f"game={game} protocol=dcl {rest}": [f"dcl-{game}"] for game, rest in DCL.items()},
    **{f"game={game} protocol=dcl seeds=10 {rest}": [f"dcl-{game}"] for game, rest in DCL.items()},
}


def compare(given: dict[str, float | None], only: str, repeats: int) -> Iterator[list[str]]:
    for words, baselines in CASES.items():
        if only not in words:
            continue
        timing = sorted((through_cli(words) for _ in range(repeats)), key=lambda one: one.epoch_ms)[
            repeats // 2
        ]
        for name in baselines:
            theirs = given[name.replace("-", "_")]
            if name == "floor":
                ours, unit = timing.frames_a_second, "frames/s"
                ratio = theirs and ours / theirs
            else:
                ours, unit = timing.seed_epoch_ms, "ms a seed and epoch"
                ratio = theirs and theirs / ours
            yield [
                f"`{words}`",
                f"{ours:,.1f} {unit}",
                f"{name}: {theirs or '?'}",
                f"{ratio:.2f}×" if ratio else "",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in BASELINES.items():
        parser.add_argument(f"--{name}", type=float, help=meaning)
    parser.add_argument("--only", default="", help="run only the cases whose settings hold this text")
    parser.add_argument("--repeats", type=int, default=1, help="show the median of this many runs")
    arguments = parser.parse_args()
    print_table(
        ["`quidpro run`", "quidpro", "Baseline", "Speed"],
        compare(vars(arguments), arguments.only, arguments.repeats),
    )


if __name__ == "__main__":
    main()
