"""`benchmark`: a row of scores for each protocol on each game, and a report of them all."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from agent_node.protocols import PROTOCOLS, Protocol, find_protocol
from orchestrator.analysis.benchmark.records import LOSS, NONE, TEAM, Conditions
from orchestrator.analysis.benchmark.report import report
from orchestrator.analysis.labels import differing_keys
from orchestrator.config.grid import Axes, as_axes, cross
from orchestrator.config.keys import is_within
from orchestrator.config.resolve import name_of
from orchestrator.config.sources import Flat, Folder, as_typed, flatten, spelling
from orchestrator.experiments.batch import Job, cores_to_use, keep_warm, try_jobs
from orchestrator.experiments.benchmarking.row import Row, folder_name
from orchestrator.experiments.benchmarking.sizes import SizedGame, default_games, size_game
from orchestrator.experiments.sweeps import lock_batch_folder
from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput, RunFailed


def benchmark(
    *protocols: str | type[Protocol],
    out: Folder | None = None,
    quick: bool = False,
    report_only: bool = False,
    cores: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Judges your own `protocols` beside the built-in ones, and returns `benchmark.csv`.

    `game=[...]` and `protocol=[...]` choose what to run. Called again, it skips what is finished and
    resumes the rest. If a run fails, it raises `RunFailed` once the report is written.
    """
    return benchmark_axes(protocols, as_axes(settings), out, quick, report_only, cores, quiet)


def benchmark_axes(
    added: Sequence[str | type[Protocol]],
    axes: Axes,
    out: Folder | None,
    quick: bool,
    report_only: bool,
    cores: int | None,
    quiet: bool,
) -> pd.DataFrame:
    out = as_path(out or f"runs/benchmark{'-quick' * quick}")
    if report_only:
        if added or axes:
            raise BadInput("--report-only draws all that the folder holds, so it takes no settings")
        return report(out, quiet)
    cores = cores_to_use(cores)
    games, choices = _games(axes, quick), _protocols(added, axes)
    for game in games:
        _refuse_other_conditions(game.conditions, out)
    rows = [Row(game, choice, out, named=named) for game in games for choice, named in choices]
    with lock_batch_folder(out):
        for game in games:
            game.conditions.write(out / folder_name(game.conditions.game))
        _run(rows, cores, quiet)
        scores = report(out, quiet)
    if failed := [row for row in rows if row.scores.failures]:
        listed = (
            f"{row.folder / part}: {why}" for row in failed for part, why in row.scores.failures.items()
        )
        count = f"{len(failed)} of {len(rows)} rows are incomplete, and the same command tries them again."
        raise RunFailed("\n".join([count, *listed]))
    return scores


def _games(axes: Axes, quick: bool) -> list[SizedGame]:
    shared = {key: values for key, values in axes.items() if key != "game" and not _is_of_protocol(key)}
    for key, values in shared.items():
        if key == "network.loss":
            raise BadInput(f"{key}: the benchmark itself trains both without loss and with {LOSS:g}")
        if len(values) > 1:
            raise BadInput(f"{key}: all rows share it, so give one value, and another --out for each other")
    given = flatten({key: value for key, (value,) in shared.items()})
    names = dict.fromkeys(spelling(str(name)) for name in axes.get("game", default_games(quick)))
    return [size_game(name, given, quick) for name in names]


def _protocols(added: Iterable[str | type[Protocol]], axes: Axes) -> list[tuple[Flat, bool]]:
    """Each protocol with its own settings, and whether the user named it."""
    given = (str(name_of("protocol", one)) for one in (*added, *axes.get("protocol", ())))
    # `sharing.py:Sharing` is what a shell's completion gives.
    named = list(dict.fromkeys(spelling(name).replace(".py:", ":") for name in given))
    for name in named:
        find_protocol(name)
    own = {key: values for key, values in axes.items() if key != "protocol" and _is_of_protocol(key)}
    if own and not named:
        raise BadInput(f"{min(own)}: name the protocols that it is for, as in protocol=mate")
    others = [name for name in PROTOCOLS if "protocol" not in axes or name in (NONE, TEAM)]
    choices = [({"protocol": name}, False) for name in others if own or name not in named]
    return choices + [({"protocol": name} | flatten(one), True) for name in named for one in cross(own)]


def _is_of_protocol(key: str) -> bool:
    return is_within(key, "protocol", "learner")


def _refuse_other_conditions(asked: Conditions, out: Path) -> None:
    """Rows that were trained under other conditions would not compare."""
    folder = out / folder_name(asked.game)
    if (folder / Conditions.file).exists():
        old, new = (
            one.model_dump(exclude={"settings", "rank"}) | one.settings
            for one in (Conditions.read(folder), asked)
        )
        for key in differing_keys([old, new]):
            before, now = as_typed(old.get(key)), as_typed(new.get(key))
            raise BadInput(
                f"--out: {folder} was begun with {key}={before}, and this asks for {key}={now}. "
                "Repeat its settings, or choose another folder."
            )


def _run(rows: Sequence[Row], cores: int | None, quiet: bool) -> None:
    """Takes all rows through their stages together, so that no core waits for one row."""
    with contextlib.ExitStack() as stack:
        for stage in itertools.zip_longest(*(row.stages() for row in rows)):
            _save(rows)
            if not (jobs := sorted((job for own in stage for job in own or ()), key=_cost, reverse=True)):
                continue
            keep_warm(jobs, stack)
            failed = try_jobs(jobs, cores, quiet)
            for row in rows:
                row.note_failures(failed)
    _save(rows)


def _save(rows: Sequence[Row]) -> None:
    for row in rows:
        row.scores.write(row.folder)


def _cost(job: Job) -> float:
    """A guess, so that long runs start first and the last ones end together."""
    run = job.plan.run
    # Protocols with a learner of their own, or with rounds at every step, take longer.
    weight = 1 + (run.network.window == 1) + 2 * (run.learner.name != Protocol.default_learner)
    return weight * run.epochs * run.agents * job.plan.game.steps
