"""`sweep`: a run for each combination of settings, in the subfolders of one folder."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.analysis.labels import is_experimental
from orchestrator.config.grid import Axes, Point, as_axes, expand
from orchestrator.config.idle import in_effect
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import resolve
from orchestrator.config.sources import Flat, Folder, Source, as_typed, flat_settings
from orchestrator.experiments.batch import Job, run_jobs
from orchestrator.runtime.epoch_hook import EpochHook, check_hook
from orchestrator.storage.files import numbered
from orchestrator.storage.locking import lock_folder
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import Run, is_run
from quidpro.errors import BadInput
from quidpro.plan import Plan

_LONGEST_NAME = 140


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder, which `load` and `report` take."""

    path: Path
    # In the order of the combinations.
    runs: tuple[Run, ...]

    def __fspath__(self) -> str:
        return str(self.path)


def sweep(
    source: Source = None,
    /,
    *,
    out: Folder,
    cores: int | None = None,
    quiet: bool = False,
    on_epoch: EpochHook | None = None,
    **settings: Any,
) -> Sweep:
    """Trains every combination, as in `sweep(protocol=["mate", "si-mate"], seeds=5, out="runs/tokens")`.

    Takes what `run` takes, with a list wherever there are several values to try. Called again, it skips
    what is finished and resumes the rest. Raises `BadInput` before anything starts, and `RunFailed`
    once the runs that can finish have.
    """
    check_hook(on_epoch)
    if isinstance(source, Mapping):
        return sweep_axes(None, as_axes(source) | as_axes(settings), out, cores, quiet, on_epoch)
    return sweep_axes(source, as_axes(settings), out, cores, quiet, on_epoch)


def sweep_axes(
    source: Source, axes: Axes, out: Folder, cores: int | None, quiet: bool, on_epoch: EpochHook | None = None
) -> Sweep:
    points, out = expand(source, axes), as_path(out)
    with lock_batch_folder(out):
        jobs = [replace(job, on_epoch=on_epoch) for job in assign_folders(points, out)]
        run_jobs(jobs, cores, quiet)
    return Sweep(out, tuple(Run(job.path) for job in jobs))


@contextlib.contextmanager
def lock_batch_folder(out: Path) -> Iterator[None]:
    """Makes a folder for several runs, and keeps other commands out of it."""
    if is_run(out):
        raise BadInput(f"--out: {out} is the folder of a single run; choose another")
    with lock_folder(out):
        yield


def assign_folders(points: Sequence[Point], out: Path) -> list[Job]:
    """A folder for each point: the one that already holds its experiment, or else a new one."""
    varied = {key for point in points for key in point.varied}
    stored = {path: _stored_settings(path) for path in sorted(out.glob("*")) if is_run(path)}
    unclaimed = defaultdict(list)
    for path, settings in stored.items():
        unclaimed[frozenset(_identity(settings, varied).items())].append(path)

    jobs, taken = [], set[str]()
    for point in points:
        settings = _settings(point.plan)
        identity = _identity(settings, varied)
        if candidates := unclaimed[frozenset(identity.items())]:
            path = max(candidates, key=lambda path: stored[path].get("epochs") == settings["epochs"])
            candidates.remove(path)
        else:
            path = out / next(name for name in _names(point) if name.casefold() not in taken)
            if path in stored:
                raise _refuse_other_settings(path, _identity(stored[path], varied), identity)
        taken.add(path.name.casefold())
        jobs.append(Job(point.label or path.name, point.plan, path))
    return jobs


def first_difference(plan: Plan, path: Path) -> tuple[str, str, str] | None:
    """A key that makes the folder's run another experiment than the plan, with its old and new value."""
    return _difference(*(_identity(one, ["epochs"]) for one in (_stored_settings(path), _settings(plan))))


def _difference(old: dict[str, str], new: dict[str, str]) -> tuple[str, str, str] | None:
    key = next((key for key in old | new if old.get(key) != new.get(key)), None)
    return None if key is None else (key, old.get(key, "null"), new.get(key, "null"))


def _settings(plan: Plan) -> Flat:
    return in_effect(flat_settings(plan.run))


def _stored_settings(path: Path) -> Flat:
    config = Run(path).config
    try:
        return _settings(resolve(migrate(config)))
    except BadInput:
        # Its plugin may be gone, in which case no point is this run.
        return config


def _identity(settings: Flat, varied: Collection[str]) -> dict[str, str]:
    """What a run must keep. Like `resume`, a sweep may extend it or move it, unless it compares just that."""
    return {
        key: as_typed(value)
        for key, value in settings.items()
        if key in varied or (is_experimental(key) and key != "epochs")
    }


def _names(point: Point) -> Iterator[str]:
    words = ",".join(f"{key}={as_typed(value)}" for key, value in point.varied.items())
    return numbered(re.sub(r"[^\w.,=+-]", "-", words, flags=re.ASCII)[:_LONGEST_NAME] or "run")


def _refuse_other_settings(path: Path, old: dict[str, str], new: dict[str, str]) -> BadInput:
    key, stored, asked = _difference(old, new) or ("settings", "null", "null")
    return BadInput(
        f"--out: {path} holds a run with {key}={stored}, and this sweep asks for "
        f"{key}={asked}. Choose another folder; `quidpro report` takes several."
    )
