"""`run` and `resume`, as Python and the command line both call them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.config import gather, resolve
from orchestrator.config.experiment import experiment_of, refuse_other_experiment
from orchestrator.config.idle import refuse_idle
from orchestrator.config.keys import is_within
from orchestrator.config.overrides import is_resolved
from orchestrator.config.resolve import with_names
from orchestrator.config.sources import PARTS, Folder, Source, flatten, read_file, spelling
from orchestrator.launchers import find_launcher
from orchestrator.runtime.epoch_hook import EpochHook, check_hook
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import Run, stored_plan, warn
from quidpro.errors import BadInput
from quidpro.plan import Plan

if TYPE_CHECKING:
    from orchestrator.storage.run_folder import Initialiser


def run(
    source: Source = None,
    /,
    *,
    out: Folder | None = None,
    quiet: bool = False,
    on_epoch: EpochHook | None = None,
    **settings: Any,
) -> Run:
    """Trains, and returns the run folder.

    `source` is a preset's name, a YAML file or a mapping of dotted keys. `settings` win over it,
    as in `run("demo", seeds=5, network={"window": "episode"})`.
    `borrow` starts from trained agents, as in `run(borrow="runs/first", frozen=1)`.
    `on_epoch` is called with each epoch's figures, and may raise `StopRun`.
    Raises `BadInput` before anything starts, and `RunFailed` afterwards.
    """
    given, path = gather(source, settings), as_path(out) if out else None
    if given.get("trained_for"):
        raise BadInput(
            "trained_for: these are an evaluation's settings, and only `quidpro eval` has its agents"
        )
    if any(is_within(key, "borrow") for key in given):
        from orchestrator.experiments.borrowing.start import prepare_start

        start = prepare_start(given)
        return execute(start.plan, path, quiet, initialise=start.initialise, on_epoch=on_epoch)
    plan = resolve(given)
    refuse_idle(given, plan.run)
    if plan.run.prior_epochs:
        raise BadInput("prior_epochs: these settings are for trained agents; say whose with borrow=DIR")
    return execute(plan, path, quiet, on_epoch=on_epoch)


def resume(
    folder: Folder,
    changes: Mapping[str, Any] | None = None,
    /,
    *,
    quiet: bool = False,
    on_epoch: EpochHook | None = None,
    **settings: Any,
) -> Run:
    """Continues a run from its last checkpoint. `settings` may extend `epochs`, or move the run elsewhere.

    They may also come as a mapping of dotted keys, `changes`.
    """
    stored, given = Run(as_path(folder)), with_names(flatten(changes or {}) | flatten(settings))
    if not is_resolved(read_file(stored.path / "config.yaml")):
        raise BadInput(f"{stored.path} is not a run folder: no run wrote its config.yaml. Try `quidpro run`.")
    config, before = stored_plan(stored)
    # First the parts: another would be blamed for the stored settings that it does not have.
    parts = {part: spelling(given[part]) for part in PARTS if part in given}
    refuse_other_experiment({part: config[part] for part in parts}, parts)
    after = resolve(config | given)
    refuse_other_experiment(experiment_of(before.run), experiment_of(after.run))
    refuse_idle({key: value for key, value in given.items() if config.get(key) != value}, after.run)
    if after.run.epochs < (finished := stored.summary.get("epochs", 0)):
        raise BadInput(f"epochs={after.run.epochs}: the run has already finished {finished}")
    return execute(after, stored.path, quiet, resuming=True, on_epoch=on_epoch)


def execute(
    plan: Plan,
    out: Path | None,
    quiet: bool,
    *,
    resuming: bool = False,
    initialise: Initialiser | None = None,
    on_epoch: EpochHook | None = None,
) -> Run:
    """Runs a plan as a command does: with progress, and then with plots and a table of results."""
    check_hook(on_epoch)
    # The heavy imports come late: those of the runner overlap with the workers' import of torch,
    # and those for results do not delay the first step.
    with find_launcher(plan.run.launcher).warm_up():
        from orchestrator.runtime.runner import Runner
        from orchestrator.runtime.watchers.progress import ProgressDisplay

        with ProgressDisplay(quiet) as display, display.watching(plan) as watcher:
            runner = Runner(plan, out, [watcher], resuming=resuming, initialise=initialise, on_epoch=on_epoch)
            path = run_blocking(runner.run())

    from orchestrator.analysis.plots.curves import draw_curves
    from orchestrator.analysis.plots.policy import draw_policy
    from orchestrator.analysis.terminal import show_results
    from orchestrator.storage.locking import cannot_write

    finished = Run(path)
    try:
        draw_curves(finished)
        draw_policy(finished, finished.path / "policy.png")
    except OSError as error:
        raise cannot_write(path, error) from error
    if not quiet:
        show_results(finished)
    warn(*finished.warnings)
    return finished
