"""Chooses the runs of a measurement, and runs them one at a time."""

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.labels import is_experimental
from orchestrator.config.grid import Axes, Point, cross, expand, without_idle
from orchestrator.config.idle import in_effect
from orchestrator.config.keys import is_within
from orchestrator.config.overrides import gather
from orchestrator.config.resolve import resolve
from orchestrator.config.sources import Flat, Source, as_words, flat_settings
from orchestrator.experiments.batch import Job, fastest_window, run_jobs
from orchestrator.experiments.borrowing.trained import TrainedRun
from orchestrator.experiments.evaluation.preparation import Evaluation, prepare
from orchestrator.experiments.sweeps import assign_folders
from orchestrator.runtime.preflight import check_all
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
# Unless `epochs` is given, a run plays an epoch to warm up, then whole episodes until it has this many steps.
STEPS = 40
# Training keeps every setting of the experiment but these, which describe the measurement alone.
_MEASURED_WITH = ("episodes", "learn", "frozen", "trained_for", "prior_epochs", "network")
# It keeps these too: who is linked, and how long a slow game may take.
_KEPT_ANYWAY = ("network.topology", "network.degree", "timeout_s")


@dataclass(frozen=True)
class MeasuredRun:
    label: str
    plan: Plan
    initialise: Initialiser | None = None


def with_new_agents(source: Source, axes: Axes) -> list[MeasuredRun]:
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
        MeasuredRun(
            point.label, plan if "epochs" in given else plan.with_run(epochs=_epochs(plan.game.steps))
        )
        for point, plan in zip(points, _on_one_game(points), strict=True)
    ]


def _on_one_game(points: Sequence[Point]) -> list[Plan]:
    """Gives all sizes the game of the largest, since a game's defaults may follow the number of agents."""

    def game_of(point: Point) -> str:
        return as_words({key: value for key, value in point.varied.items() if key.split(".")[0] == "game"})

    by_size = sorted(points, key=lambda point: point.plan.run.agents)
    largest = {game_of(point): flat_settings(point.plan.run) for point in by_size}
    plans = []
    held: Flat = {}
    for point in points:
        own = flat_settings(point.plan.run)
        changes = {
            key: value
            for key, value in largest[game_of(point)].items()
            if key.startswith("game.") and own.get(key) != value
        }
        plans.append(resolve(own | changes) if changes else point.plan)
        held |= changes
    if held:
        print(f"Keeping {as_words(held)} for every number of agents.", file=sys.stderr)
    return plans


def after_training(planned: Sequence[MeasuredRun], epochs: int, out: Path) -> list[MeasuredRun]:
    """Trains the agents into `out`, in memory and on a perfect network. Like runs share them."""
    if epochs < 1:
        raise BadInput(f"--train {epochs}: give at least 1 epoch")
    refuse_if_measured(out)
    check_all((one.label, one.plan) for one in planned)
    points = [_training(one.plan, epochs) for one in planned]
    distinct = {point.plan.run.model_dump_json(): point for point in points}
    jobs = dict(zip(distinct, assign_folders(list(distinct.values()), out / "trained"), strict=True))
    run_jobs(list(jobs.values()))
    measured = []
    for one, point in zip(planned, points, strict=True):
        trained = TrainedRun(jobs[point.plan.run.model_dump_json()].path)
        plan = one.plan.with_run(trained_for=epochs)
        start = Evaluation(plan, trained.state("", list(trained.seeds)), trained, borrowed=[])
        measured.append(MeasuredRun(one.label, plan, start.initialise))
    return measured


def _training(plan: Plan, epochs: int) -> Point:
    own = flat_settings(plan.run)
    kept = {
        key: value
        for key, value in own.items()
        if key in _KEPT_ANYWAY or (is_experimental(key) and not is_within(key, *_MEASURED_WITH))
    }
    window = fastest_window(plan.run.protocol.name)
    name = {key: own[key] for key in ("agents", "protocol", "network.topology")}
    return Point(name, resolve(kept | {"epochs": epochs, "transport": "memory"} | window))


def with_trained_agents(folders: Sequence[str], axes: Axes) -> list[MeasuredRun]:
    """The first seed of each finished run, playing without learning under every combination."""
    grid = _SINGLE | {"seeds": [1], "network.window": [1]} | axes
    planned = []
    for run in find_runs(folders):
        epochs = {"epochs": _epochs(run.config.get("game.steps", STEPS))}
        for choice in _choices(grid, run.config):
            evaluation = prepare(run.path, epochs | choice)
            varied = {key: value for key, value in choice.items() if len(grid[key]) > 1}
            label = f"{run.path.resolve().name} {as_words(varied)}".strip()
            planned.append(MeasuredRun(label, evaluation.plan, evaluation.initialise))
    return planned


def _choices(grid: Axes, trained: Flat) -> list[Flat]:
    """The combinations that differ once their idle keys are left out."""

    def applicable(choice: Flat) -> Flat:
        return {key: value for key, value in in_effect(trained | choice).items() if key in choice}

    choices = without_idle(cross(grid), applicable)
    return list({repr(choice): choice for choice in choices}.values())


def measure(planned: Sequence[MeasuredRun], out: Path) -> list[Path]:
    """Returns the run folders. Runs never overlap, as they would slow each other down."""
    refuse_if_measured(out)
    jobs = []
    for number, one in enumerate(planned, 1):
        name = re.sub(r"[^\w=]+", "-", f"{number} {one.label}".strip())[:120]
        jobs.append(Job(one.label or name, one.plan, out / "runs" / name, one.initialise))
    run_jobs(
        jobs,
        one_at_a_time=True,
        advice=f"`quidpro overhead --recorded {out / 'runs'} --out {out}` reports the rest.",
    )
    return [job.path for job in jobs]


def refuse_if_measured(out: Path) -> None:
    if taken := [name for name in ("runs", "overhead.csv") if (out / name).exists()]:
        raise BadInput(
            f"--out: {out} already holds {taken[0]}, and a measurement is never overwritten. "
            "Choose another folder."
        )


def _epochs(steps: int) -> int:
    return 1 + math.ceil(STEPS / steps)
