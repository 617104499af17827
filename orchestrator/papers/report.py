"""Sets each of a paper's claims beside what was measured, on a page and in the terminal."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.plots.policy import draw_policy
from orchestrator.analysis.reports.compare import Sections, add_comparisons, styles_of
from orchestrator.analysis.reports.page import Page, ReportTable
from orchestrator.analysis.reports.plots import CurvePanel, side_by_side
from orchestrator.analysis.reports.series import Series, read_series
from orchestrator.analysis.terminal import show
from orchestrator.experiments.batch import Job
from orchestrator.papers.base import Claim, Experiment, Paper
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from orchestrator.storage.results import Snapshot, is_run

# A short experiment is played once, for all profiles.
NO_PROFILE = ""

# An experiment under a profile.
Case = tuple[str, Experiment]
# By reading, the cells of each claim's row.
Verdicts = Mapping[str, list[dict[str, str]]]


@dataclass(frozen=True)
class Reading:
    """A profile, with the experiments that another reading of the paper replaces."""

    name: str
    profile: str
    replaced: Mapping[Experiment, Experiment]

    def cases(self, claim: Claim) -> list[Case]:
        return [
            (NO_PROFILE if one.short else self.profile, self.replaced.get(one, one))
            for one in claim.experiments
        ]


def report_claims(
    paper: Paper, readings: Sequence[Reading], jobs: Mapping[Case, Job], caveat: str | None, out: Path
) -> None:
    runs = {case: Snapshot(job.path) for case, job in jobs.items() if is_run(job.path)}
    series = {
        case: one for case, run in runs.items() if (one := read_series(case[1].label, [run], paper.figures))
    }
    finished = {case: one for case, one in series.items() if runs[case].done and jobs[case].is_done()}
    verdicts = {one.name: [judge(claim, one, finished) for claim in paper.claims] for one in readings}

    def drawn(experiments: Sequence[Experiment], profile: str) -> list[Series]:
        return [series[profile, one] for one in experiments if (profile, one) in series]

    profiles = list(dict.fromkeys(one.profile for one in readings))
    sections = {
        _heading(title, profile): drawn(experiments, profile)
        for profile in profiles
        for title, experiments in paper.sections.items()
        # Under a further profile, a section of another reading has nothing new.
        if drawn(experiments, profile) and all((profile, one) in jobs for one in experiments)
    }
    page = Page(out, paper.title)
    if caveat:
        page.text(caveat, warning=True)
    for profile in profiles:
        _add_headline(page, paper, sections, profile)
    _add_verdicts(page, paper.claims, verdicts)
    for profile, experiment in itertools.product(profiles, paper.policies):
        if (one := series.get((profile, experiment))) and one.has("action_c_0"):
            page.heading(title := f"Policies of {experiment.label}, {profile} profile")
            caption = "The mean over seeds, in a 95% t interval. C is to cooperate, and D to defect."
            with page.plot_files(title, caption) as paths:
                draw_policy(one.runs[0], *paths)
    if trained := [run for (_, experiment), run in runs.items() if not experiment.short]:
        add_comparisons(page, trained, sections, baseline=paper.baseline)
    path = page.write()

    _show_verdicts(paper.claims, verdicts)
    show("", *filter(None, [caveat]), f"The report is {path}")


def show_short_claims(paper: Paper, jobs: Mapping[Case, Job]) -> None:
    """Prints the verdicts that need no training, once their runs have finished."""
    reading = Reading("short runs", NO_PROFILE, {})
    read = {case: read_series(case[1].label, [Snapshot(job.path)]) for case, job in jobs.items()}
    finished = {case: series for case, series in read.items() if series}
    claims = [claim for claim in paper.claims if claim.short]
    _show_verdicts(claims, {reading.name: [judge(claim, reading, finished) for claim in claims]})


def _heading(title: str, profile: str) -> str:
    return f"{title}, {profile} profile"


def _add_headline(page: Page, paper: Paper, sections: Sections, profile: str) -> None:
    several = len(dict(paper.headline)) > 1
    panels = [
        CurvePanel(figure, series, title * several)
        for title, figure in paper.headline
        if (series := sections.get(_heading(title, profile)))
    ]
    if panels:
        page.heading(name := _heading("Headline", profile))
        side_by_side(page, name, panels, styles_of(sections))


def _show_verdicts(claims: Sequence[Claim], verdicts: Verdicts) -> None:
    (main, rows), *others = verdicts.items()
    show("", f"Verdicts of the {main}:")
    for index, (claim, row) in enumerate(zip(claims, rows, strict=True)):
        beside = ", ".join(f"{name}: {more[index]['Verdict']}" for name, more in others)
        notes = filter(None, (row["Measured"], beside, claim.note))
        show(f"{row['Verdict']:<8} {claim.statement}", *(f"{'':<8} {note}" for note in notes))


def _add_verdicts(page: Page, claims: Sequence[Claim], verdicts: Verdicts) -> None:
    (main, found), *others = verdicts.items()
    rows = [
        {"Claim": claim.statement, "Test": claim.test, **found[index]}
        | {name.capitalize(): more[index]["Verdict"] for name, more in others}
        | ({"Note": claim.note} if any(one.note for one in claims) else {})
        for index, claim in enumerate(claims)
    ]
    page.heading(f"Claims: {main}")
    caption = (
        f"A figure is each seed's mean over its last {FINAL_EPOCHS} epochs, averaged over seeds. Brackets "
        "hold 95% t intervals. Of several leads, the least sure is shown. A claim fails if its test "
        "is not met, even if only for want of seeds."
    )
    page.table("claims", caption, ReportTable(rows, text_columns=len(rows[0])))
    for name, more in others:
        rows = [{"Claim": claim.statement, **row} for claim, row in zip(claims, more, strict=True)]
        page.heading(f"Claims: {name}")
        page.table(
            f"claims {name}", "The tests are those of the first table.", ReportTable(rows, text_columns=3)
        )


def judge(claim: Claim, reading: Reading, finished: Mapping[Case, Series]) -> dict[str, str]:
    cases = reading.cases(claim)
    if not all(case in finished for case in cases):
        return {"Measured": "", "Verdict": "not run"}
    finding = claim.judge(*(finished[case] for case in cases))
    return {"Measured": finding.measured, "Verdict": finding.verdict}
