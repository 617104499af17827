"""The commands around training and the PettingZoo adapters, each beside the work that it cannot avoid."""

import importlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measure import command_seconds, print_table, python_seconds, start_up

import quidpro
from env_server.games import find_game
from orchestrator.storage.results import find_runs
from quidpro import Dice, Game, parallel_env

# What was timed, its seconds, the baseline and its seconds.
Row = tuple[str, float, str, float]
EXAMPLES = Path(__file__).parents[1] / "examples"


def commands(scratch: Path) -> Iterator[Row]:
    torch = "`import torch`", python_seconds("import torch")
    yield "`quidpro --help`", command_seconds("--help"), "Starting Python", python_seconds("pass")
    for agents in (4, 32):
        seconds, megabytes = start_up(f"agents={agents} network.topology=ring epochs={40 // agents + 2}")
        yield f"To the first step of {agents} agents on a ring, in {megabytes:,.0f} MB (PSS)", seconds, *torch

    whole = command_seconds("run", "demo", "epochs=1", "--out", scratch / "run")
    yield "A whole run of one epoch, with its plot", whole, *torch
    yield "`resume` for one more", command_seconds("resume", scratch / "run", "epochs=2"), "That run", whole

    rates = ",".join(f"{rate}e-3" for rate in range(1, 13))
    words = ["demo", "transport=memory", "seeds=5", "epochs=20", f"learner.lr={rates}", "--cores", 2]
    seconds = command_seconds("sweep", *words, "--out", scratch / "sweep")
    trained = sum(run.summary["train_seconds"] for run in find_runs([scratch / "sweep"]))
    yield "A sweep of 12 runs of 20 epochs", seconds, "Their training, split over two cores", trained / 2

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
    names = list(quidpro.run(settings, out=path, quiet=True).metrics)
    table = np.random.default_rng(0).uniform(0, 1, (seeds * epochs, len(names)))
    table[:, 1], table[:, 0] = np.divmod(np.arange(len(table)) + seeds, seeds)
    counts = np.array([name.startswith("messages") for name in names])
    table[:, counts] *= 20_000
    formats = ["%d", "%d", *np.where(counts[2:], "%d", "%.8g")]
    np.savetxt(path / "metrics.csv", table, formats, ",", header=",".join(names), comments="")
    return path / "metrics.csv"


def adapters() -> Iterator[Row]:
    for name, agents in (("coin", 4), ("coin", 32), ("harvest", 6)):
        env = parallel_env(name, agents)
        seconds, bare = fastest(play_env, env, 20), fastest(play_game, env.game, 1, 20)
        yield f"20 episodes of `parallel_env({name!r}, {agents})`", seconds, "The game alone", bare
    sys.path.append(str(EXAMPLES))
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
    for epoch in range(epochs):
        game.reset(Dice([0], epoch), episodes)
        for _ in range(game.spec.steps):
            game.step(actions)
            game.observe()
            game.neighbours()


def fastest(play: Callable[..., None], *arguments: Any) -> float:
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        play(*arguments)
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def cells(row: Row) -> list[str]:
    what, seconds, baseline, least = row
    return [what, f"{seconds:.2f} s", f"{baseline}: {least:.2f} s", f"{seconds / least:.1f} ×"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in (commands(Path(folder)), adapters()):
            print_table(["What", "Time", "Baseline", "Cost"], map(cells, rows))
