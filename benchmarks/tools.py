"""The commands around training and the PettingZoo adapters, each beside the work that it cannot avoid."""

import importlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measure import command_seconds, print_table, python_seconds, start_up
from options import chosen, parser_with_rows, put_examples_on_path

import quidpro
from env_server.games import find_game
from orchestrator.config.grid import parse_axes
from orchestrator.storage.results import find_runs
from quidpro import Dice, Game, parallel_env

# What was timed, its seconds, the baseline and its seconds.
Row = tuple[str, float, str, float]


def starts(scratch: Path) -> Iterator[Row]:
    torch = "`import torch`", python_seconds("import torch")
    yield "`quidpro --help`", command_seconds("--help"), "Starting Python", python_seconds("pass")
    for agents in (4, 32):
        seconds, megabytes = start_up(f"agents={agents} network.topology=ring epochs={40 // agents + 2}")
        yield f"To the first step of {agents} agents on a ring, in {megabytes:,.0f} MB (PSS)", seconds, *torch

    whole = command_seconds("run", "demo", "epochs=1", "--out", scratch / "run")
    yield "A whole run of one epoch, with its plot", whole, *torch
    yield "`resume` for one more", command_seconds("resume", scratch / "run", "epochs=2"), "That run", whole


def sweep(scratch: Path) -> Iterator[Row]:
    rates = ",".join(f"{rate}e-3" for rate in range(1, 13))
    words = f"transport=memory seeds=5 epochs=20 learner.lr={rates}"
    return many_runs(scratch, "A sweep of 12 runs of 20 epochs", "sweep", "demo", words)


def exploit(scratch: Path) -> Iterator[Row]:
    trained = quidpro.run("demo", transport="memory", seeds=5, epochs=20, out=scratch / "trained", quiet=True)
    return many_runs(scratch, "`exploit` of two agents, 40 epochs", "exploit", trained.path, "epochs=40")


def tune(scratch: Path) -> Iterator[Row]:
    words = "seeds=5 epochs=20 learner.lr=1e-3..3e-2:log"
    return many_runs(scratch, "`tune` with 12 trials of 20 epochs", "tune", "demo", words, trials=12)


def benchmark(scratch: Path) -> Iterator[Row]:
    words = "game=coin protocol=none,si-mate epochs=30"
    return many_runs(scratch, "`benchmark` of two protocols on Coin", "benchmark", None, words)


def many_runs(
    scratch: Path, what: str, command: str, source: str | Path | None, words: str, **options: int
) -> Iterator[Row]:
    """A command and its function, each beside the training of all the runs that it made."""
    sources, options = [source] if source else [], options | {"cores": 2}

    def from_cli(out: Path) -> None:
        flags = (f"--{name}={value}" for name, value in options.items())
        command_seconds(command, *sources, *words.split(), *flags, "--out", out)

    def from_python(out: Path) -> None:
        axes = parse_axes(words.split())
        settings = {key: values if len(values) > 1 else values[0] for key, values in axes.items()}
        getattr(quidpro, command)(*sources, **settings, **options, out=out, quiet=True)

    for way, start in (("CLI", from_cli), ("Python", from_python)):
        seconds = timed(start, out := scratch / way)
        trained = sum(run.summary["train_seconds"] for run in find_runs([out]))
        yield f"{what}, {way}", seconds, "Its training, split over two cores", trained / 2


def report(scratch: Path) -> Iterator[Row]:
    table = large_run(scratch / "large", seeds=200, epochs=5000)
    reading = python_seconds(f"import pandas, matplotlib.pyplot; pandas.read_csv({str(table)!r})")
    seconds = command_seconds("report", table.parent)
    yield (
        "A report on 200 seeds of 5,000 epochs",
        seconds,
        "Importing pandas and matplotlib, and reading it",
        reading,
    )


def large_run(path: Path, seeds: int, epochs: int) -> Path:
    """Only the first epoch is played. The rest of metrics.csv is noise, in the same columns and formats."""
    settings = {"agents": 4, "seeds": seeds, "epochs": 1, "game.steps": 5, "transport": "memory"}
    run = quidpro.run(settings, out=path, quiet=True)
    names = list(run.metrics)
    # Readers hold the table to the summary's length and final figures.
    (path / "summary.json").write_text(json.dumps(run.summary | {"epochs": epochs, "final": {}}))
    table = np.random.default_rng(0).uniform(0, 1, (seeds * epochs, len(names)))
    table[:, 1], table[:, 0] = np.divmod(np.arange(len(table)) + seeds, seeds)
    counts = np.array([name.startswith("messages") for name in names])
    table[:, counts] *= 20_000
    formats = ["%d", "%d", *np.where(counts[2:], "%d", "%.8g")]
    np.savetxt(path / "metrics.csv", table, formats, ",", header=",".join(names), comments="")
    return path / "metrics.csv"


def parallel_envs(_: Path) -> Iterator[Row]:
    for name, agents in (("coin", 4), ("coin", 32), ("harvest", 6)):
        env = parallel_env(name, agents)
        seconds, bare = fastest(play_env, env, 20), fastest(play_game, env.game, 1, 20)
        yield f"20 episodes of `parallel_env({name!r}, {agents})`", seconds, "The game alone", bare


def outside_games(_: Path) -> Iterator[Row]:
    for name, episodes in (("fishery:Fishery", 200), ("mpe2.simple_spread_v4:parallel_env", 20)):
        module, _, factory = name.partition(":")
        env, rules = getattr(importlib.import_module(module), factory)(), find_game(name)
        seconds = fastest(play_game, rules(rules.Settings(), None), episodes, 1)
        yield (
            f"{episodes} episodes of `game={name}`",
            seconds,
            "The environment alone",
            fastest(play_env, env, episodes),
        )


def play_env(env: Any, episodes: int) -> None:
    for seed in range(episodes):
        env.reset(seed=seed)
        while env.agents:
            env.step(dict.fromkeys(env.agents, 0))


def play_game(game: Game, episodes: int, epochs: int) -> None:
    actions = np.zeros((len(game.spec.action_counts), 1, episodes), np.int32)
    game.set_up(Dice([0], "set-up"))
    for epoch in range(epochs):
        game.reset(Dice([0], epoch), episodes)
        for _ in range(game.spec.steps):
            game.step(actions)
            game.observe()
            game.neighbours()


def timed(function: Callable[..., None], *arguments: Any) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def fastest(play: Callable[..., None], *arguments: Any) -> float:
    return min(timed(play, *arguments) for _ in range(3))


def cells(row: Row) -> list[str]:
    what, seconds, baseline, least = row
    return [what, f"{seconds:.2f} s", f"{baseline}: {least:.2f} s", f"{seconds / least:.1f} ×"]


GROUPS = {
    group.__name__: group
    for group in (starts, sweep, exploit, tune, benchmark, report, parallel_envs, outside_games)
}


def rows(groups: list[str]) -> Iterator[Row]:
    for name in groups:
        with tempfile.TemporaryDirectory() as scratch:
            yield from GROUPS[name](Path(scratch))


if __name__ == "__main__":
    wanted = parser_with_rows(f"{__doc__} The rows are named {', '.join(GROUPS)}.").parse_args().rows
    put_examples_on_path()
    print_table(["What", "Time", "Baseline", "Cost"], map(cells, rows(chosen(GROUPS, wanted))))
