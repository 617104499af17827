"""The one loop for many runs: as many at once as the cores, the memory or the cluster can carry."""

import asyncio
import contextlib
import itertools
import math
import shutil
import textwrap
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from agent_node.protocols import find_protocol
from orchestrator.config.sources import Flat
from orchestrator.launchers import find_launcher
from orchestrator.runtime.capacity import free_memory, memory_needed
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.epoch_hook import EpochHook
from orchestrator.runtime.event_loop import run_blocking
from orchestrator.runtime.placement import place_roles
from orchestrator.runtime.preflight import check_all
from orchestrator.runtime.runner import Runner
from orchestrator.runtime.watchers.progress import ProgressDisplay
from orchestrator.storage.results import Run, is_run, warn
from orchestrator.storage.run_folder import Initialiser
from orchestrator.storage.summary import is_done
from quidpro.cores import usable_cores
from quidpro.errors import BadInput, RunFailed
from quidpro.plan import Plan


@dataclass(frozen=True)
class Job:
    label: str
    plan: Plan
    # Empty, or holding a run of the same experiment.
    path: Path
    initialise: Initialiser | None = None
    on_epoch: EpochHook | None = None
    # Whether the checkpoints are worth their space once the run is done.
    keeps_checkpoints: bool = True

    def is_done(self) -> bool:
        summary, epochs = Run(self.path).summary if is_run(self.path) else {}, self.plan.run.epochs
        if (finished := summary.get("epochs", 0)) > epochs:
            raise BadInput(f"epochs={epochs}: {self.path} has already finished {finished}")
        return is_done(summary, epochs)

    def other_transports(self) -> set[str]:
        return set(Run(self.path).summary.get("transports", ())) - {self.plan.run.transport}


def run_jobs(
    jobs: Sequence[Job],
    cores: int | None = None,
    quiet: bool = False,
    *,
    one_at_a_time: bool = False,
    advice: str = "The same command tries them again.",
) -> None:
    """Starts or resumes every job that is not done. Any failures are raised at the end, with the `advice`."""
    if failures := try_jobs(jobs, cores, quiet, one_at_a_time=one_at_a_time):
        listed = (f"{path}:\n{textwrap.indent(cause, '    ')}" for path, cause in sorted(failures.items()))
        raise RunFailed("\n".join([f"{len(failures)} of {len(jobs)} runs did not finish", *listed, advice]))


def keep_warm(jobs: Sequence[Job], stack: contextlib.ExitStack) -> None:
    """Until the stack closes, all runs under the launchers of the unfinished jobs share one start-up."""
    for launcher in {job.plan.run.launcher for job in jobs if not job.is_done()}:
        stack.enter_context(find_launcher(launcher).warm_up())


def try_jobs(
    jobs: Sequence[Job], cores: int | None, quiet: bool, *, one_at_a_time: bool = False
) -> dict[Path, str]:
    """Like `run_jobs`, but returns the cause of each failure, by the job's path."""
    cores = cores_to_use(cores)
    pending: list[Job] = []
    finished: list[Job] = []
    for job in jobs:
        (finished if job.is_done() else pending).append(job)
    code = CodeChanges(probe=True)
    for job in jobs:
        code.check(job.plan, job.path)
    check_all(((job.label, job.plan) for job in pending), cores=1)
    for job in finished:
        # Raises for a metrics.csv that no longer holds the run's results.
        _ = Run(job.path).metrics
        code.record(job.plan, job.path)
    fits = [1 if one_at_a_time else how_many_fit(job.plan, cores) for job in pending]
    with contextlib.ExitStack() as stack:
        display = stack.enter_context(ProgressDisplay(quiet))
        display.tell(f"Runs: {len(jobs)}" + (f", of which {len(finished)} are finished" if finished else ""))
        if others := [used for job in finished if (used := job.other_transports())]:
            display.tell(
                f"Finished runs that used transport={','.join(sorted(set().union(*others)))} are kept "
                f"({len(others)} of them). To train them over another transport, choose a new --out."
            )
        keep_warm(pending, stack)
        failures = run_blocking(_schedule(pending, fits, cores, display, code, len(jobs)))
    for job in jobs:
        if job.path not in failures:
            warn(*(f"{job.label}: {warning}" for warning in Run(job.path).warnings))
    return failures


async def run_job(job: Job, cores: int, display: ProgressDisplay, code: CodeChanges) -> None:
    """Starts or resumes one job."""
    with display.watching(job.plan, job.label) as watcher:
        # Again, for an edit made while earlier jobs were under way.
        code.check(job.plan, job.path)
        code.record(job.plan, job.path)
        await Runner(
            job.plan,
            job.path,
            [watcher],
            initialise=job.initialise,
            resuming=is_run(job.path),
            cores=cores,
            on_epoch=job.on_epoch,
        ).run()


def fastest_window(protocol: str) -> Flat:
    """The setting that saves the most time and changes no action, if the protocol allows one."""
    return {"network.window": "episode"} if find_protocol(protocol).windowed else {}


def cause_of(error: Exception) -> str:
    """The message of an error that is expected, and the traceback of any other."""
    expected = isinstance(error, BadInput | RunFailed)
    return str(error) if expected else "".join([f"{error!r}\n", *traceback.format_exception(error)])


def cores_to_use(cores: int | None) -> int:
    if cores is not None and cores < 1:
        raise BadInput(f"--cores {cores}: give at least 1")
    return cores or usable_cores()


def how_many_fit(plan: Plan, cores: int) -> int:
    """How many runs like this one can be under way at once, those in memory with one process each."""
    run, workers = plan.run, len(place_roles(plan, 1))
    if run.metrics.port or run.control.port:
        # A port serves one run at a time, so such runs take turns.
        return 1
    if on_cluster := find_launcher(run.launcher).max_runs(plan, workers):
        return on_cluster
    # In lock step, about half of the roles are waiting for the others at any moment.
    for_cores = math.ceil(cores / math.ceil(workers / 2))
    return max(1, min(for_cores, free_memory() // memory_needed(plan, 1)))


def spreads(runs: int, fit: int) -> list[int]:
    """How many cores each run in memory may spread its seeds over, when `fit` runs fill the machine.

    Seeds are cheapest stacked in one process, so runs spread only when fewer than `fit` are left.
    """
    last = runs % fit
    return [1] * (runs - last) + [fit // last for _ in range(last)]


async def _schedule(
    jobs: Sequence[Job],
    fits: Sequence[int],
    cores: int,
    display: ProgressDisplay,
    code: CodeChanges,
    total: int,
) -> dict[Path, str]:
    failures: dict[Path, str] = {}
    ended = itertools.count(total - len(jobs) + 1)

    async def try_job(job: Job, spread: int) -> None:
        try:
            await run_job(job, spread, display, code)
            if not job.keeps_checkpoints:
                shutil.rmtree(job.path / "checkpoints")
            outcome = Run(job.path).summary["status"]
        except Exception as error:
            # Even a bug in quidpro must not stop the other runs.
            failures[job.path] = cause_of(error)
            outcome = "failed: " + str(error).partition("\n")[0]
        display.tell(f"[{next(ended)}/{total}] {job.label}: {outcome}")

    alike = {fit: iter(spreads(count, fit)) for fit, count in Counter(fits).items()}
    # The part of the machine, or of the cluster, that each run holds.
    running: dict[asyncio.Task[None], Fraction] = {}
    # When it is cancelled, the group waits until every run has saved its checkpoint.
    async with asyncio.TaskGroup() as group:
        for job, fit in zip(jobs, fits, strict=True):
            while sum(running.values()) + Fraction(1, fit) > 1:
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                running = {task: share for task, share in running.items() if task not in done}
            spread = cores if fit == 1 and find_launcher(job.plan.run.launcher).is_local else next(alike[fit])
            running[group.create_task(try_job(job, spread))] = Fraction(1, fit)
    return failures
