"""`reproduce`: runs a paper's experiments under each of its readings, and has them judged."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from orchestrator.analysis.labels import differing_keys, is_experimental
from orchestrator.config.grid import Point, combine
from orchestrator.config.sources import Flat, as_words, spelling
from orchestrator.experiments.batch import run_jobs
from orchestrator.experiments.sweeps import assign_folders, lock_batch_folder
from orchestrator.papers import PAPERS
from orchestrator.papers.base import Paper
from orchestrator.papers.report import Case, Reading, report_claims, show_short_claims
from orchestrator.storage.locking import writing_to
from orchestrator.storage.results import is_run
from quidpro.errors import BadInput, RunFailed
from quidpro.plugins.catalogue import locate

PROFILES = ("paper", "tuned")


def reproduce(
    name: str, overrides: Flat, out: Path, *, quick: bool, cores: int | None, report_only: bool
) -> None:
    paper: Paper = locate("paper", name, PAPERS)
    profiles = ["tuned"] if quick else list(PROFILES)
    if "profile" in overrides:
        profiles = [spelling(overrides["profile"])]
    readings = [Reading(f"{profile} profile", profile, {}) for profile in profiles]
    readings += [Reading(title, profiles[0], replaced) for title, replaced in paper.readings.items()]
    cases = list(
        dict.fromkeys(case for one in readings for claim in paper.claims for case in one.cases(claim))
    )
    short = [case for case in cases if case[1].short]
    cases = sorted((one for one in cases if one not in short), key=lambda case: profiles.index(case[0]))
    settings = {"transport": "memory"} | paper.settings | (paper.quick if quick else {})
    points = combine(None, *_choices(cases, settings, overrides))
    if points[0].plan.run.seeds < 2:
        raise BadInput("seeds=1: the tests need intervals over at least 2 seeds")

    failure = None
    with contextlib.nullcontext() if report_only else lock_batch_folder(out):
        jobs = dict(zip(cases, assign_folders(points, out), strict=True))
        short_jobs = dict(zip(short, assign_folders(_short_points(short), out / "overhead"), strict=True))
        try:
            if not report_only:
                if not all(job.is_done() for job in short_jobs.values()):
                    run_jobs(list(short_jobs.values()), cores, quiet=True)
                    show_short_claims(paper, short_jobs)
                run_jobs(list(jobs.values()), cores, quiet=False)
        except RunFailed as error:
            failure = error
    jobs |= short_jobs
    if any(is_run(job.path) for job in jobs.values()):
        caveat = _caveat(quick, overrides, paper)
        with writing_to(out / "report"):
            report_claims(paper, readings, jobs, caveat, out / "report")
    elif not failure:
        raise BadInput(f"{out} holds none of these runs; start them without --report-only")
    if failure:
        raise failure


def _short_points(cases: Sequence[Case]) -> list[Point]:
    choices = [experiment.settings for _, experiment in cases]
    return combine(None, choices, differing_keys(choices))


def _choices(cases: Sequence[Case], settings: Flat, overrides: Flat) -> tuple[list[Flat], list[str]]:
    """Each case's settings, and the keys that name its folder."""
    fixed = list(dict.fromkeys(key for _, experiment in cases for key in experiment.settings))
    for key in overrides:
        if key in (*fixed, "game", "agents"):
            raise BadInput(f"{key} is set by the paper's experiments; to vary it, use `quidpro sweep`")
    choices = [{"profile": profile} | one.settings | settings | overrides for profile, one in cases]
    return choices, ["profile", *fixed]


def _caveat(quick: bool, overrides: Flat, paper: Paper) -> str | None:
    full: Flat = {"profile": "paper"} | paper.settings
    asked = ({"profile": "tuned"} | paper.quick if quick else {}) | overrides
    # Other seeds, or more, are as good a test.
    changed = {
        key: value
        for key, value in asked.items()
        if is_experimental(key) and key != "seed" and value != full.get(key)
        if key != "seeds" or int(value) < full[key]
    }
    if not changed:
        return None
    kind = "quick" if quick else "changed"
    return f"These verdicts are not the full ones: this is a {kind} reproduction, with {as_words(changed)}."
