"""`reproduce`: runs a paper's experiments, and sets each claim beside what was measured."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.batch import Job, finish, is_done
from orchestrator.config.grid import combine
from orchestrator.config.sources import Flat, describe, spelling
from orchestrator.folder.metrics_file import FINAL_EPOCHS
from orchestrator.labels import is_experimental
from orchestrator.papers import PAPERS
from orchestrator.papers.base import Claim, Experiment, Paper
from orchestrator.plots.policy import draw_policy
from orchestrator.reports.compare import add_comparisons
from orchestrator.reports.page import Page, Table
from orchestrator.reports.series import Series, read_series
from orchestrator.results import Snapshot, is_run
from orchestrator.sweeps import hold_for_runs, place
from orchestrator.tables import show
from quidpro.catalogue import locate
from quidpro.errors import BadInput, RunFailed

PROFILES = ("paper", "tuned")
_NOT_RUN = "not run"

# An experiment under a profile.
Trial = tuple[str, Experiment]


@dataclass(frozen=True)
class Reading:
    """A profile, with the experiments that another reading of the paper replaces."""

    name: str
    profile: str
    replaced: Mapping[Experiment, Experiment]

    def trials(self, claim: Claim) -> list[Trial]:
        return [(self.profile, self.replaced.get(one, one)) for one in claim.experiments]


def reproduce(
    name: str, overrides: Flat, out: Path, *, quick: bool, cores: int | None, report_only: bool
) -> None:
    paper: Paper = locate("paper", name, PAPERS)
    profiles = ["tuned"] if quick else list(PROFILES)
    if "profile" in overrides:
        profiles = [spelling(overrides["profile"])]
    readings = [Reading(f"{profile} profile", profile, {}) for profile in profiles]
    readings += [Reading(title, profiles[0], replaced) for title, replaced in paper.readings.items()]
    trials = list(
        dict.fromkeys(trial for one in readings for claim in paper.claims for trial in one.trials(claim))
    )
    trials.sort(key=lambda trial: profiles.index(trial[0]))
    settings = {"transport": "memory"} | paper.settings | (paper.quick if quick else {})
    points = combine(None, *_choices(trials, settings, overrides))
    if points[0].plan.run.seeds < 2:
        raise BadInput("seeds=1: the tests need intervals over at least 2 seeds")

    failure = None
    if report_only:
        jobs = place(points, out)
    else:
        with hold_for_runs(out):
            jobs = place(points, out)
            try:
                finish(jobs, cores, quiet=False)
            except RunFailed as error:
                failure = error
    if any(is_run(job.path) for job in jobs):
        caveat = _caveat(quick, overrides, paper)
        _report(paper, readings, dict(zip(trials, jobs, strict=True)), caveat, out / "report")
    elif not failure:
        raise BadInput(f"{out} holds none of these runs; start them without --report-only")
    if failure:
        raise failure


def judge(claim: Claim, reading: Reading, finished: Mapping[Trial, Series]) -> dict[str, str]:
    trials = reading.trials(claim)
    if not all(trial in finished for trial in trials):
        return {"Measured": "", "Verdict": _NOT_RUN}
    finding = claim.judge(*(finished[trial] for trial in trials))
    return {"Measured": finding.measured, "Verdict": "holds" if finding.holds else "fails"}


def _choices(trials: Sequence[Trial], settings: Flat, overrides: Flat) -> tuple[list[Flat], list[str]]:
    """Each trial's settings, and the keys that name its folder."""
    fixed = list(dict.fromkeys(key for _, experiment in trials for key in experiment.settings))
    for key in overrides:
        if key in (*fixed, "game", "agents"):
            raise BadInput(f"{key} is set by the paper's experiments; to vary it, use `quidpro sweep`")
    choices = [{"profile": profile} | one.settings | settings | overrides for profile, one in trials]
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
    return f"These verdicts are not the full ones: this is a {kind} reproduction, with {describe(changed)}."


def _report(
    paper: Paper, readings: Sequence[Reading], jobs: Mapping[Trial, Job], caveat: str | None, out: Path
) -> None:
    runs = {trial: Snapshot(job.path) for trial, job in jobs.items() if is_run(job.path)}
    done = [
        trial for trial, run in runs.items() if run.summary.get("status") == "done" and is_done(jobs[trial])
    ]
    series = {
        trial: one
        for trial, run in runs.items()
        if (one := read_series(trial[1].label, [run], paper.figures))
    }
    finished = {trial: series[trial] for trial in done}
    verdicts = {one.name: [judge(claim, one, finished) for claim in paper.claims] for one in readings}

    def drawn(experiments: Sequence[Experiment], profile: str) -> list[Series]:
        return [series[profile, one] for one in experiments if (profile, one) in series]

    profiles = list(dict.fromkeys(one.profile for one in readings))
    sections = {
        f"{title}, {profile} profile": drawn(experiments, profile)
        for profile in profiles
        for title, experiments in paper.sections.items()
        # Under a further profile, a section of another reading has nothing new.
        if drawn(experiments, profile) and all((profile, one) in jobs for one in experiments)
    }
    page = Page(out, paper.title)
    if caveat:
        page.text(caveat, warning=True)
    _add_verdicts(page, paper.claims, verdicts)
    for profile, experiment in itertools.product(profiles, paper.policies):
        if (one := series.get((profile, experiment))) and one.has("action_c_0"):
            page.heading(title := f"Policies of {experiment.label}, {profile} profile")
            caption = "The mean over seeds, in a 95% bootstrap interval. C is to cooperate, and D to defect."
            with page.image(title, caption) as paths:
                draw_policy(one.runs[0], *paths)
    add_comparisons(page, list(runs.values()), sections, baseline=paper.baseline)
    path = page.write()

    (main, rows), *others = verdicts.items()
    show("", f"Verdicts under the {main}:")
    for index, (claim, row) in enumerate(zip(paper.claims, rows, strict=True)):
        beside = ", ".join(f"{name}: {more[index]['Verdict']}" for name, more in others)
        notes = filter(None, (row["Measured"], beside))
        show(f"{row['Verdict']:<8} {claim.statement}", *(f"{'':<8} {note}" for note in notes))
    show("", *filter(None, [caveat]), f"The report is {path}")


def _add_verdicts(page: Page, claims: Sequence[Claim], verdicts: Mapping[str, list[dict[str, str]]]) -> None:
    (main, found), *others = verdicts.items()
    rows = [
        {"Claim": claim.statement, "Test": claim.test, **found[index]}
        | {name.capitalize(): more[index]["Verdict"] for name, more in others}
        for index, claim in enumerate(claims)
    ]
    page.heading(f"Claims: {main}")
    caption = (
        f"A figure is each seed's mean over its last {FINAL_EPOCHS} epochs, averaged over seeds. Brackets "
        "hold 95% t intervals. Of several leads, the least sure is shown. A claim fails if its test "
        "is not met, even if only for want of seeds."
    )
    page.table("claims", caption, Table(rows, words=len(rows[0])))
    for name, more in others:
        rows = [{"Claim": claim.statement, **row} for claim, row in zip(claims, more, strict=True)]
        page.heading(f"Claims: {name}")
        page.table(f"claims {name}", "The tests are those of the first table.", Table(rows, words=3))
