"""Chooses the runs of a measurement, and runs them one at a time."""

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
from orchestrator.experiments.batch import Job, run_jobs
from orchestrator.experiments.evaluation.preparation import prepare
from orchestrator.storage.results import find_runs
from orchestrator.storage.run_folder import Initialiser
from quidpro.errors import BadInput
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
    initialise: Initialiser | None = None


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
        count = f"{len(refused)} of {combinations}"
        print(f"Leaving out {count} combinations, such as the one {refused[0][1]}", file=sys.stderr)
    return [
        Trial(point.label, point.plan if "epochs" in given else _shortened(point.plan)) for point in points
    ]


def trained_trials(folders: Sequence[str], axes: Axes) -> list[Trial]:
    """The first seed of each finished run, playing without learning under every combination."""
    grid = _SINGLE | {"seeds": [1], "network.window": [1]} | axes
    trials = []
    for run in find_runs(folders):
        epochs = {"epochs": math.ceil(STEPS / run.config.get("game.steps", STEPS))}
        for choice in _choices(grid, run.config):
            evaluation = prepare(run.path, epochs | choice)
            varied = {key: value for key, value in choice.items() if len(grid[key]) > 1}
            label = f"{run.path.resolve().name} {describe(varied)}".strip()
            trials.append(Trial(label, evaluation.plan, evaluation.initialise))
    return trials


def _choices(grid: Axes, trained: Flat) -> list[Flat]:
    """The combinations that differ once their idle keys are left out."""

    def applicable(choice: Flat) -> Flat:
        return {key: value for key, value in in_effect(trained | choice).items() if key in choice}

    choices = without_idle(cross(grid), applicable)
    return list({repr(choice): choice for choice in choices}.values())


def run_trials(trials: Sequence[Trial], out: Path) -> list[Path]:
    """Returns the run folders. Runs never overlap, as they would slow each other down."""
    refuse_if_measured(out)
    jobs = []
    for number, trial in enumerate(trials, 1):
        name = re.sub(r"[^\w=]+", "-", f"{number} {trial.label}".strip())[:120]
        jobs.append(Job(trial.label or name, trial.plan, out / "runs" / name, trial.initialise))
    run_jobs(
        jobs, one_at_a_time=True, advice=f"`quidpro overhead --recorded {out} --out {out}` reports the rest."
    )
    return [job.path for job in jobs]


def refuse_if_measured(out: Path) -> None:
    if taken := [name for name in ("runs", "overhead.csv") if (out / name).exists()]:
        raise BadInput(
            f"--out: {out} already holds {taken[0]}, and a measurement is never overwritten. "
            "Choose another folder."
        )


def _shortened(plan: Plan) -> Plan:
    run = plan.run.model_copy(update={"epochs": math.ceil(STEPS / plan.game.steps)})
    return plan.model_copy(update={"run": run})
