"""`report`: compares runs, finished or not, on one page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.analysis.labels import by_folder
from orchestrator.analysis.reports import plots, returns, tables, traffic
from orchestrator.analysis.reports.page import Page, ReportTable
from orchestrator.analysis.reports.series import Series, main_figures, read_series, sort_into_sections
from orchestrator.analysis.terminal import show, table
from orchestrator.config.sources import Folder
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.locking import writing_to
from orchestrator.storage.paths import as_path
from orchestrator.storage.results import Run, Snapshot, find_runs, warn
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import suggest

# The series of each game, by its title.
Sections = Mapping[str, Sequence[Series]]


def report(
    folder: Folder,
    /,
    *more: Folder,
    out: Folder | None = None,
    metric: str = WELFARE,
    baseline: str | None = None,
    threshold: float | None = None,
    quiet: bool = False,
) -> Path:
    """Compares the runs in these folders, and returns the page's path.

    The table is of `metric`. `baseline` is the label of the series that the others are to improve on,
    by default the first. `out` is by default `report`, within the folder if there is only one.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise BadInput(f"--threshold {threshold}: give a finite number")
    runs = [Snapshot(run.path) for run in find_runs([folder, *more])]
    sections = _read_sections(runs, metric)
    if baseline is not None and baseline not in styles_of(sections):
        choices = ", ".join(map(repr, styles_of(sections)))
        raise BadInput(f"--baseline: no series is called {baseline!r}. Choose from {choices}.")
    title = ", ".join(as_path(path).resolve().name for path in (folder, *more))
    with writing_to(out := as_path(out or ("report" if more else as_path(folder) / "report"))):
        page = Page(out, title)
        results = add_comparisons(page, runs, sections, metric, baseline, threshold)
        path = page.write()
    if not quiet:
        for heading, result in results.items():
            header, *rows = result.cells
            shown = table(f"{heading}: {display_name(metric)}", *header)
            for row in rows:
                shown.add_row(*row)
            show(shown)
        show(f"The report is {path}")
    warn(*_warnings(runs, sections))
    return path


def add_comparisons(
    page: Page,
    runs: Sequence[Run],
    sections: Sections,
    metric: str = WELFARE,
    baseline: str | None = None,
    threshold: float | None = None,
) -> dict[str, ReportTable]:
    """Adds each section's plots and tables, then the runs' settings. Returns the tables of results."""
    if unfinished := [name for name, run in by_folder(runs).items() if not run.done]:
        page.text(f"Not finished: {'; '.join(unfinished)}.", warning=True)
    for warning in _warnings(runs, sections):
        page.text(warning, warning=True)
    styles = styles_of(sections)
    results = {}
    for title, series in sections.items():
        page.heading(title)
        figures = main_figures([run for one in series for run in one.runs])
        plots.learning_curves(page, title, series, styles, [metric, *figures])
        if any(one.has(metric) for one in series):
            rival = next((one for one in series if one.label == baseline), series[0])
            level = tables.default_threshold(series, metric) if threshold is None else threshold
            results[title] = tables.results(page, title, series, metric, rival, level)
        returns.compare_agents(page, title, series, styles)
        traffic.compare_traffic(page, title, series, styles)
    page.heading("Runs")
    tables.settings(page, runs)
    return results


def styles_of(sections: Sections) -> plots.Styles:
    labels = dict.fromkeys(one.label for series in sections.values() for one in series)
    return {label: index for index, label in enumerate(labels)}


def _warnings(runs: Sequence[Run], sections: Sections) -> list[str]:
    return [f"{name}: {warning}" for name, run in by_folder(runs).items() for warning in run.warnings] + [
        f"{one.label} ({title}) is shown up to epoch {one.epochs}, where the shortest of its runs ends. "
        f"The longest has {one.longest}."
        for title, series in sections.items()
        for one in series
        if one.longest > one.epochs
    ]


def _read_sections(runs: Sequence[Run], metric: str) -> Sections:
    sections = {}
    for title, groups in sort_into_sections(runs).items():
        read = [
            read_series(label, group, [metric, *returns.columns(group)]) for label, group in groups.items()
        ]
        if series := [one for one in read if one]:
            sections[title] = series
    if not sections:
        raise BadInput("no run has finished an epoch yet, so there is nothing to report")
    if not any(one.has(metric) for series in sections.values() for one in series):
        logged = next(iter(sections.values()))[0].runs[0].metrics.dropna(axis=1, how="all").columns[2:]
        raise BadInput(f"--metric: no run has logged {metric!r}.{suggest(metric, logged)}")
    return sections
