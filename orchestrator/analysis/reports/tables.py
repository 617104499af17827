"""The tables of a report."""

import math
from collections.abc import Sequence

import numpy as np

from orchestrator.analysis.labels import by_folder, differing_keys, is_experimental, settings_of
from orchestrator.analysis.reports import statistics
from orchestrator.analysis.reports.page import Cell, Page, ReportTable, number, span
from orchestrator.analysis.reports.series import Series
from orchestrator.config.sources import as_words
from orchestrator.storage.figure_names import display_name
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from orchestrator.storage.results import Run

_WAY = 0.9


def default_threshold(series: Sequence[Series], metric: str) -> float:
    best = np.fmax.reduce([one.final_mean(metric) for one in series])
    return level_between(series, metric, float(best))


def level_between(series: Sequence[Series], metric: str, goal: float) -> float:
    """Most of the way from the first epoch's mean to the goal. NaN unless that way leads up."""
    start = float(statistics.mean(np.concatenate([one.curve(metric)[:, 0] for one in series])))
    if not 0 < goal - start < math.inf:
        return math.nan
    # Rounded, to about a hundredth of the way, so that a table can state it.
    return round(start + _WAY * (goal - start), 2 - round(math.log10(goal - start)))


def smoothing(series: Sequence[Series]) -> int:
    """Over how many epochs a threshold must be met on average, so that one lucky epoch does not count."""
    return min(FINAL_EPOCHS, math.ceil(max(one.epochs for one in series) / 50))


def results(
    page: Page, title: str, series: Sequence[Series], metric: str, baseline: Series, threshold: float
) -> ReportTable:
    window = smoothing(series)
    exact = [_result(one, metric, baseline, threshold, window) for one in series]
    largest = max([1e-3, *(abs(row["mean"]) for row in exact if math.isfinite(row["mean"]))])
    digits = int(np.clip(3 - math.floor(math.log10(largest)), 1, 5))
    rows = []
    for one, row in zip(series, exact, strict=True):
        shown = {
            "Series": one.label,
            "Seeds": f"{one.seeds:,}",
            "Epochs": f"{one.epochs:,}",
            "Mean": _figure(row["mean"], digits),
            "95% interval": span(row["low"], row["high"], digits),
            "IQM": _figure(row["iqm"], digits),
        }
        if len(series) > 1:
            shown["P(improvement)"] = number(row["probability_of_improvement"])
        if math.isfinite(threshold):
            shown[f"Epochs to {threshold:g}"] = (
                f"{number(row['epochs_to_threshold'], 0)} ({row['seeds_at_threshold']}/{one.seeds})"
            )
        rows.append(shown)
    caption = (
        f"Final {display_name(metric)}, each seed's being the mean of its last {FINAL_EPOCHS} epochs. "
        "The interval is Student's t over seeds, and IQM is the interquartile mean."
    )
    if len(series) > 1:
        caption += (
            f" P(improvement) is the chance that a seed beats one of “{baseline.label}”, "
            "at the last epoch that both have."
        )
    if math.isfinite(threshold):
        caption += (
            f" Epochs to {threshold:g} is the median over seeds, on a moving mean of {window}; "
            "in brackets, how many seeds got there."
        )
    named: list[dict[str, Cell]] = [
        {"series": one.label, "metric": metric, "baseline": baseline.label, **row}
        for one, row in zip(series, exact, strict=True)
    ]
    page.table(f"results {title}", caption, table := ReportTable(rows, named))
    return table


def _figure(value: float, digits: int) -> str:
    return {math.inf: "inf", -math.inf: "−inf"}.get(value) or number(value, digits)


def _result(one: Series, metric: str, baseline: Series, threshold: float, window: int) -> dict[str, float]:
    final, common = one.final(metric), min(one.epochs, baseline.epochs)
    low, high = statistics.interval(final)
    better = statistics.probability_of_improvement(one.final(metric, common), baseline.final(metric, common))
    reached = statistics.epochs_to_reach(one.curve(metric), threshold, window)
    return {
        "seeds": one.seeds,
        "epochs": one.epochs,
        "mean": one.final_mean(metric),
        "low": low,
        "high": high,
        "iqm": statistics.interquartile_mean(final),
        "probability_of_improvement": math.nan if one is baseline else better,
        "threshold": threshold,
        "epochs_to_threshold": float(np.nan_to_num(np.median(reached), posinf=math.nan)),
        "seeds_at_threshold": int(np.isfinite(reached).sum()),
    }


def settings(page: Page, runs: Sequence[Run]) -> None:
    configs = settings_of(runs)
    keys = differing_keys(configs)
    rows = [
        {
            "Folder": name,
            "Status": run.summary.get("status", "starting"),
            "Own settings": as_words({key: config[key] for key in keys if key in config}),
        }
        for (name, run), config in zip(by_folder(runs).items(), configs, strict=True)
    ]
    shared = {
        key: value
        for key, value in configs[0].items()
        if key not in keys and value is not None and (is_experimental(key) or key == "transport")
    }
    page.table("runs", f"Settings of every run: {as_words(shared)}", ReportTable(rows, text_columns=3))
