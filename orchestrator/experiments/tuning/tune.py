"""`tune`: checks a search, runs it, and tests its winner on fresh seeds."""

import importlib.util
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.analysis.labels import is_experimental
from orchestrator.config.experiment import experiment_of
from orchestrator.config.grid import Axes, as_axes
from orchestrator.config.sources import Flat, Folder, Source, as_typed, flatten, read_file, to_yaml
from orchestrator.experiments.batch import Job, cores_to_use, how_many_fit, run_jobs
from orchestrator.experiments.sweeps import lock_batch_folder
from orchestrator.experiments.tuning.objective import Objective
from orchestrator.experiments.tuning.record import BEST, RESULT, TRIALS, SearchRecord, Trial
from orchestrator.experiments.tuning.space import Space, as_searched
from orchestrator.launchers import find_launcher
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.epoch_hook import EpochHook, check_hook
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.preflight import check_all
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers.progress import ProgressDisplay
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.metrics_reader import FINAL_EPOCHS, INDEX
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import Run
from quidpro.errors import BadInput, RunFailed
from quidpro.plan import Plan
from quidpro.plugins.catalogue import suggest

# The length of the run that shows which figures there are.
_PROBE_EPOCHS = 3


@dataclass(frozen=True)
class Tuning:
    """A finished search."""

    path: Path
    # The winner's values of the searched keys.
    best: Flat
    # The winner and the untuned settings, each trained on the fresh seeds.
    tuned: Run
    untuned: Run

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def settings(self) -> Flat:
        """The content of best.yaml, which `run` takes."""
        return read_file(self.path / BEST)

    @property
    def trials(self) -> pd.DataFrame:
        return pd.read_csv(self.path / TRIALS, keep_default_na=False, na_values=[""])

    @property
    def result(self) -> pd.DataFrame:
        """The scores `tuned` and `untuned`, with a row for each fresh seed."""
        return pd.read_csv(self.path / RESULT, index_col="seed")


def tune(
    source: Source = None,
    /,
    *,
    out: Folder,
    trials: int = 30,
    metric: str = WELFARE,
    last: int = FINAL_EPOCHS,
    minimise: bool = False,
    prune: bool = True,
    fresh_seeds: int = 5,
    sampler_seed: int = 0,
    cores: int | None = None,
    quiet: bool = False,
    on_epoch: EpochHook | None = None,
    **settings: Any,
) -> Tuning:
    """Searches for the best settings, as in `tune(learner={"entropy": Range(0, 0.1)}, out="runs/best")`.

    Takes what `sweep` takes, with a list or a `Range` for each key to search. Called again, it goes on
    where it was. Raises `BadInput` before any trial starts, and `RunFailed` if none succeeds.
    """
    if not importlib.util.find_spec("optuna"):
        raise BadInput("tune needs a package that is not installed: run `pip install optuna`")
    _check_counts(1, trials=trials, last=last, fresh_seeds=fresh_seeds)
    _check_counts(0, sampler_seed=sampler_seed)
    check_hook(on_epoch)
    cores, out = cores_to_use(cores), as_path(out)
    axes: Axes = as_axes(source) if isinstance(source, Mapping) else {}
    space = Space(None if isinstance(source, Mapping) else source, axes | as_axes(settings))
    objective = Objective(WELFARE if metric == display_name(WELFARE) else metric, last, minimise)
    untuned, fresh = _untuned(space, fresh_seeds)
    plans = [point.plan for point in space.extremes]
    check_all([*((point.label, point.plan) for point in space.extremes), ("fresh seeds", fresh)], cores=1)
    options = {"--metric": objective.metric, "--last": last, "--minimise": minimise, "--prune": prune}
    options |= {"--fresh-seeds": fresh_seeds, "--sampler-seed": sampler_seed}

    with lock_batch_folder(out), find_launcher(untuned.run.launcher).warm_up():
        # Late, so that Optuna's import overlaps with the workers' import of torch.
        from orchestrator.experiments.tuning.search import Search

        record = SearchRecord(out, *_identity(space, untuned, options))
        code = CodeChanges(probe=True)
        _refuse_edited_code(code, [untuned, *plans], record)
        if not record.trials:
            _check_metric(objective.metric, space, out)
        search = Search(space, objective, record, sampler_seed, prune, on_epoch)
        fit = min(how_many_fit(plan, cores) for plan in plans)
        with ProgressDisplay(quiet, urls=False) as display:
            try:
                run_blocking(search.run(trials, fit, cores, display, code))
            except KeyboardInterrupt:
                display.tell("The same command continues the search.")
                raise
            if not (best := search.best):
                raise _no_winner(record)
            display.tell(f"Trial {best.number} won. Training it and the untuned settings on fresh seeds.")
        return _test_winner(best, space, fresh, objective, record, cores, quiet)


def _check_counts(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if not hasattr(count, "__index__") or count < least:
            raise BadInput(f"--{name.replace('_', '-')} {count}: give a whole number, at least {least}")


def _untuned(space: Space, fresh_seeds: int) -> tuple[Plan, Plan]:
    """For as many epochs as the trials: on their seeds, and on those that follow them."""
    epochs = space.extremes[0].plan.run.epochs
    try:
        plan = space.plan({}, epochs=epochs)
        fresh = space.plan({}, epochs=epochs, seed=plan.run.all_seeds.stop, seeds=fresh_seeds)
    except BadInput as error:
        raise BadInput(f"with the untuned settings, which the winner is compared with: {error}") from None
    if plan.run.trained_for or plan.run.prior_epochs:
        raise BadInput("these settings are for trained agents, and every trial starts with new ones")
    return plan, fresh


def _identity(space: Space, untuned: Plan, options: Flat) -> tuple[Flat, dict[str, str]]:
    """What a search must keep to go on: its settings, and how it searches."""
    fixed = {key: as_typed(value) for key, value in flatten(space.fixed).items() if is_experimental(key)}
    settings = fixed | experiment_of(untuned.run) | {"epochs": untuned.run.epochs}
    searched = {key: as_searched(values) for key, values in space.searched.items()}
    return settings, searched | {name: as_typed(value) for name, value in options.items()}


def _refuse_edited_code(code: CodeChanges, plans: list[Plan], record: SearchRecord) -> None:
    for plan in plans:
        if record.having("done") and (edited := code.edited(plan, record.path)):
            raise BadInput(
                f"{', '.join(edited)} has changed since the trials in {record.path} were trained, "
                "so new ones could not be compared with them. Choose a new --out."
            )
        code.record(plan, record.path)


def _check_metric(metric: str, space: Space, out: Path) -> None:
    """Games, protocols and learners name their figures only as they play, so a few epochs are played."""
    if metric == WELFARE:
        return
    plans = [space.plan(point.varied, epochs=_PROBE_EPOCHS, seeds=1) for point in space.extremes]
    kinds = {(plan.run.game.name, plan.run.protocol.name, plan.run.learner.name): plan for plan in plans}
    found: set[str] = set()
    for plan in kinds.values():
        with tempfile.TemporaryDirectory(prefix=".", dir=out) as folder:
            try:
                played = Run(run_blocking(Runner(plan, Path(folder)).run()))
            except RunFailed:
                # That says nothing about the name, and the trials will report it.
                return
            found.update(played.metrics.columns.drop(INDEX))
        if metric in found:
            return
    raise BadInput(
        f"--metric {metric}: these runs have no such figure.{suggest(metric, found)} "
        f"They have {', '.join(sorted(found))}."
    )


def _no_winner(record: SearchRecord) -> RunFailed:
    if not (failed := record.having("failed")):
        return RunFailed("on_epoch stopped every trial, and only one that runs to its end can win")
    return RunFailed(
        f"no trial succeeded, and {len(failed)} failed. The same command tries them again. "
        f"The cause in trial {failed[0].number}:\n{failed[0].note}"
    )


def _test_winner(
    best: Trial,
    space: Space,
    fresh: Plan,
    objective: Objective,
    record: SearchRecord,
    cores: int,
    quiet: bool,
) -> Tuning:
    """The winner's own score is too good, since it was picked for it. That on fresh seeds is fair."""
    out = record.path
    # First, so that the result of an earlier winner never lies beside these settings.
    (out / RESULT).unlink(missing_ok=True)
    record.write(BEST, to_yaml(space.settings(best.chosen)))
    winner = space.plan(best.chosen, seed=fresh.run.seed, seeds=fresh.run.seeds)
    jobs = [
        Job("tuned", winner, out / "fresh" / f"trial-{best.number}"),
        Job("untuned", fresh, out / "fresh" / "untuned"),
    ]
    run_jobs(jobs, cores, quiet)
    scores = {job.label: objective.by_seed(Run(job.path).metrics) for job in jobs}
    result = pd.DataFrame(scores, index=pd.Index(fresh.run.all_seeds, name="seed"))
    record.write(RESULT, result.to_csv().encode())
    return Tuning(out, best.chosen, *(Run(job.path) for job in jobs))
