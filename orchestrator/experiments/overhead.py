"""Chooses the runs of a measurement, and conducts them one at a time."""

import contextlib
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.grid import Axes, cross, expand, without_idle
from orchestrator.config.idle import in_effect
from orchestrator.config.overrides import gather
from orchestrator.config.sources import Flat, Source, describe
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.runtime.preflight import check_ahead
from orchestrator.runtime.session import Fill, conduct, wait_for
from orchestrator.runtime.watchers.progress import Notices
from quidpro.errors import BadInput, RunFailed
from quidpro.plan import Plan

# With one seed and episode, and a window of one step, a frame holds one message at most.
_SINGLE: Axes = {"transport": ["grpc", "mqtt"], "episodes": [1]}
_GRID: Axes = {
    "agents": [2, 4, 8, 16, 32],
    "protocol": ["mate", "si-mate"],
    "network.topology": ["full", "ring"],
}
# Unless `epochs` is given, a run plays whole episodes until it has this many steps.
STEPS = 40


@dataclass(frozen=True)
class Trial:
    label: str
    plan: Plan
    fill: Fill | None = None


def fresh_trials(source: Source, axes: Axes) -> list[Trial]:
    """Every combination that can be played. Those that cannot, such as DCL on a ring, are left out."""
    given = gather(source, {}).keys() | axes.keys()
    defaults = _GRID | _SINGLE | ({} if "game" in given else {"game.steps": [STEPS]})
    grid = {key: values for key, values in defaults.items() if key not in given} | axes
    refused: list[tuple[Flat, BadInput]] = []
    points = expand(source, grid, refused)
    combinations = math.prod(map(len, grid.values()))
    # A value that the user typed must take part somewhere.
    for key, values in axes.items():
        for value in values:
            errors = [error for varied, error in refused if varied.get(key) == value]
            if len(errors) == combinations // len(values):
                raise errors[0]
    if not points:
        raise refused[0][1]
    if refused:
        _say(f"Leaving out {len(refused)} of {combinations} combinations, such as the one {refused[0][1]}")
    return [
        Trial(point.label, point.plan if "epochs" in given else _shortened(point.plan)) for point in points
    ]


def trained_trials(folders: Sequence[str], axes: Axes) -> list[Trial]:
    """The first seed of each finished run, playing without learning under every combination."""
    from orchestrator.experiments.evaluation.preparation import prepare
    from orchestrator.storage.results import find_runs

    grid = _SINGLE | {"seeds": [1], "network.window": [1]} | axes
    trials = []
    for run in find_runs(folders):
        epochs = {"epochs": math.ceil(STEPS / run.config.get("game.steps", STEPS))}
        for choice in _choices(grid, run.config):
            evaluation = prepare(run.path, epochs | choice)
            varied = {key: value for key, value in choice.items() if len(grid[key]) > 1}
            label = f"{run.path.resolve().name} {describe(varied)}".strip()
            trials.append(Trial(label, evaluation.plan, evaluation.fill))
    return trials


def _choices(grid: Axes, trained: Flat) -> list[Flat]:
    """The combinations that differ once their idle keys are left out."""

    def applicable(choice: Flat) -> Flat:
        return {key: value for key, value in in_effect(trained | choice).items() if key in choice}

    choices = without_idle(cross(grid), applicable)
    return list({repr(choice): choice for choice in choices}.values())


def conduct_trials(trials: Sequence[Trial], out: Path) -> list[Path]:
    """Returns the run folders. Runs never overlap, as they would time each other."""
    refuse_if_measured(out)
    check_ahead((trial.label, trial.plan) for trial in trials)
    paths = []
    local = any(trial.plan.run.launcher == "local" for trial in trials)
    with shared_fork_server() if local else contextlib.nullcontext():
        for number, trial in enumerate(trials, 1):
            _say(f"{number}/{len(trials)}  {trial.label}")
            name = re.sub(r"[^\w=]+", "-", f"{number} {trial.label}".strip())[:120]
            paths.append(path := out / "runs" / name)
            try:
                wait_for(conduct(trial.plan, path, [Notices()], fill=trial.fill))
            except RunFailed as error:
                raise RunFailed(f"{path}: {error}") from None
    return paths


def refuse_if_measured(out: Path) -> None:
    if taken := [name for name in ("runs", "overhead.csv") if (out / name).exists()]:
        raise BadInput(
            f"--out: {out} already holds {taken[0]}, and a measurement is never overwritten. "
            "Choose another folder."
        )


def _shortened(plan: Plan) -> Plan:
    run = plan.run.model_copy(update={"epochs": math.ceil(STEPS / plan.game.steps)})
    return plan.model_copy(update={"run": run})


def _say(text: str) -> None:
    print(text, file=sys.stderr)
