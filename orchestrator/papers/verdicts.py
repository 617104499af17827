"""Tests that the claims of several papers share. Every interval is a 95% t interval over seeds."""

import itertools
from collections.abc import Sequence

import numpy as np

from orchestrator.analysis.reports.page import number, span
from orchestrator.analysis.reports.series import Series
from orchestrator.analysis.reports.statistics import epochs_to_reach, interval
from orchestrator.analysis.reports.tables import level_between, smoothing
from orchestrator.papers.base import Finding
from orchestrator.storage.figure_names import WELFARE, display_name


def beats(winners: Sequence[Series], losers: Sequence[Series], figure: str = WELFARE) -> Finding:
    """Whether every difference of final means has its interval above 0. Describes the closest pair."""
    bounds = [
        (interval(winner.final(figure), -loser.final(figure)), winner, loser)
        for winner, loser in itertools.product(winners, losers)
    ]
    (low, high), winner, loser = bounds[int(np.argmin([low for (low, _), *_ in bounds]))]
    ours, theirs = winner.final_mean(figure), loser.final_mean(figure)
    return Finding(
        bool(low > 0),
        f"{display_name(figure)} {number(ours)} ({winner.label}) against {number(theirs)} ({loser.label}), "
        f"difference {span(low, high, 3)}",
    )


def learns_faster(quick: Series, *others: Series) -> Finding:
    """Whether it needs fewer epochs than each other, to come most of the way to the lowest final welfare.

    A seed that never gets there counts as one epoch more than was played.
    """
    everyone = [quick, *others]
    level = level_between(everyone, WELFARE, min(one.final_mean() for one in everyone))
    if np.isnan(level):
        return Finding(False, "not all of them end above where they began")
    ours, *theirs = (
        epochs_to_reach(one.curve(WELFARE), level, smoothing(everyone)).clip(max=one.epochs + 1)
        for one in everyone
    )
    leads = [interval(epochs, -ours) for epochs in theirs]
    against = ", ".join(
        f"{number(epochs.mean(), 0)} ({other.label}), lead {span(low, high, 0)}"
        for other, epochs, (low, high) in zip(others, theirs, leads, strict=True)
    )
    return Finding(
        all(low > 0 for low, _ in leads),
        f"epochs to {number(level)}: {number(ours.mean(), 0)} ({quick.label}) against {against}",
    )


def surely_within(series: Series, figure: str, above: float = -np.inf, below: float = np.inf) -> Finding:
    """Whether the whole interval of the final mean lies between the bounds."""
    low, high = interval(series.final(figure))
    measured = f"{display_name(figure)} {number(series.final_mean(figure), 3)} {span(low, high, 3)}"
    return Finding(bool(above < low and high < below), measured)
