"""Takes several runs to their ends, as many at once as the cores can carry."""

import asyncio
import contextlib
import math
import textwrap
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from orchestrator.launchers import find_launcher
from orchestrator.launchers.local.fork_client import shared_fork_server
from orchestrator.runtime.capacity import free_memory, memory_needed
from orchestrator.runtime.code_changes import CodeChanges
from orchestrator.runtime.placement import place_roles, usable_cores
from orchestrator.runtime.preflight import check_ahead
from orchestrator.runtime.session import conduct, wait_for
from orchestrator.runtime.watchers.batch_progress import BatchDisplay
from orchestrator.storage.results import Run, is_run, warn
from quidpro.errors import BadInput, RunFailed
from quidpro.plan import Plan


@dataclass(frozen=True)
class Job:
    label: str
    plan: Plan
    # Empty, or holding a run of the same experiment.
    path: Path


def finish(jobs: Sequence[Job], cores: int | None, quiet: bool) -> None:
    """Starts or resumes every job that is not done. Raises `RunFailed`, with each failure, at the end."""
    if cores is not None and cores < 1:
        raise BadInput(f"--cores {cores}: give at least 1")
    pending: list[Job] = []
    finished: list[Job] = []
    for job in jobs:
        (finished if is_done(job) else pending).append(job)
    cores = cores or usable_cores()
    sources = CodeChanges(probe=True)
    for job in jobs:
        sources.check(job.plan, job.path)
    check_ahead(((job.label, job.plan) for job in pending), cores=1)
    for job in finished:
        # Raises for a metrics.csv that no longer holds the run's results.
        _ = Run(job.path).metrics
        sources.record(job.plan, job.path)
    fits = [how_many_fit(job.plan, cores) for job in pending]
    with contextlib.ExitStack() as held:
        display = held.enter_context(BatchDisplay(len(jobs), len(finished), quiet))
        if others := [used for job in finished if (used := _other_transports(job))]:
            display.tell(
                f"Finished runs that used transport={','.join(sorted(set().union(*others)))} are kept "
                f"({len(others)} of them). To train them over another transport, choose a new --out."
            )
        if any(job.plan.run.launcher == "local" for job in pending):
            held.enter_context(shared_fork_server())
        failures = wait_for(_conduct_all(pending, fits, cores, display, sources))
    for job in jobs:
        if job.path not in failures:
            warn(*(f"{job.label}: {warning}" for warning in Run(job.path).warnings))
    if failures:
        listed = (f"{path}:\n{textwrap.indent(cause, '    ')}" for path, cause in sorted(failures.items()))
        raise RunFailed(
            "\n".join([f"{len(failures)} of {len(jobs)} runs did not finish", *listed])
            + "\nThe same command tries them again."
        )


def how_many_fit(plan: Plan, cores: int) -> int:
    """How many runs like this one can be under way at once, those in memory with one process each."""
    run, workers = plan.run, len(place_roles(plan, 1))
    if run.metrics.port or run.control.port:
        # A port serves one run at a time, so such runs take turns.
        return 1
    if on_cluster := find_launcher(run.launcher).capacity(plan, workers):
        return on_cluster
    # In lock step, about half of the roles are waiting for the others at any moment.
    for_cores = math.ceil(cores / math.ceil(workers / 2))
    return max(1, min(for_cores, free_memory() // memory_needed(plan, 1)))


def spreads(runs: int, fit: int) -> list[int]:
    """Over how many places each run in memory may spread its seeds, when `fit` runs fill them all.

    Seeds are cheapest stacked in one process, so only the runs of a last, part-filled round spread out.
    """
    last = runs % fit
    return [1] * (runs - last) + [fit // last for _ in range(last)]


def is_done(job: Job) -> bool:
    summary = Run(job.path).summary if is_run(job.path) else {}
    finished, epochs = summary.get("epochs", 0), job.plan.run.epochs
    if finished > epochs:
        raise BadInput(f"epochs={epochs}: {job.path} has already finished {finished}")
    return bool(finished == epochs and summary["status"] == "done")


def _other_transports(job: Job) -> set[str]:
    return set(Run(job.path).summary.get("transports", ())) - {job.plan.run.transport}


async def _conduct_all(
    jobs: Sequence[Job], fits: Sequence[int], cores: int, display: BatchDisplay, sources: CodeChanges
) -> dict[Path, str]:
    failures: dict[Path, str] = {}

    async def attend(job: Job, spread: int) -> None:
        try:
            with display.following(job.label, job.plan) as watcher:
                # Again, for an edit made while the sweep is under way.
                sources.check(job.plan, job.path)
                sources.record(job.plan, job.path)
                await conduct(job.plan, job.path, [watcher], resuming=is_run(job.path), cores=spread)
        except (BadInput, RunFailed) as error:
            failures[job.path] = str(error)
        except Exception:
            # Not even a fault of quidpro's own may cost the other runs.
            failures[job.path] = traceback.format_exc()

    alike = {fit: iter(spreads(count, fit)) for fit, count in Counter(fits).items()}
    # The part of the machine, or of the cluster, that each run holds.
    running: dict[asyncio.Task[None], Fraction] = {}
    # When it is cancelled, the group waits until every run has saved its checkpoint.
    async with asyncio.TaskGroup() as group:
        for job, fit in zip(jobs, fits, strict=True):
            while sum(running.values()) + Fraction(1, fit) > 1:
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                running = {task: held for task, held in running.items() if task not in done}
            spread = cores if fit == 1 and job.plan.run.launcher == "local" else next(alike[fit])
            running[group.create_task(attend(job, spread))] = Fraction(1, fit)
    return failures
