"""Welfare against what it cost in bytes, with a point for each method."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from orchestrator.analysis.plots.style import point_style
from orchestrator.analysis.reports.statistics import interval, mean
from orchestrator.storage.figure_names import WELFARE, display_name
from quidpro.arrays import Floats

# The largest ratio of two costs that a linear axis still shows well.
_LINEAR_RATIO = 20


class WelfarePoint(NamedTuple):
    label: str
    # Both [seed].
    cost: Floats
    welfare: Floats
    # The index of its colour and marker.
    style: int
    hollow: bool = False
    # Written beside it.
    note: str = ""
    # A line joins the points that share this name, in the order of their costs.
    line: str = ""


def draw_welfare_against_cost(axes: Axes, points: Sequence[WelfarePoint], unit: str) -> list[Line2D]:
    """Draws each point's mean in its 95% t interval, and returns their labelled markers for a legend.

    `unit` names the cost, as in "payload bytes per step". The axis starts at 0, even if it is logarithmic.
    """
    places = [(float(mean(one.cost)), float(mean(one.welfare))) for one in points]
    for name in dict.fromkeys(one.line for one in points if one.line):
        joined = sorted(place for one, place in zip(points, places, strict=True) if one.line == name)
        axes.plot(*zip(*joined, strict=True), color="0.7", linewidth=0.8)
    markers = []
    for one, (cost, welfare) in zip(points, places, strict=True):
        look: dict[str, Any] = point_style(one.style) | ({"markerfacecolor": "white"} if one.hollow else {})
        axes.plot([cost, cost], interval(one.welfare), color=look["color"])
        markers += axes.plot(cost, welfare, label=one.label, linestyle="", zorder=3, **look)
        if one.note:
            axes.annotate(one.note, (cost, welfare), (4, 4), textcoords="offset points")
    _scale_from_zero(axes, [cost for cost, _ in places if cost > 0] or [1])
    axes.set(xlabel=unit, ylabel=display_name(WELFARE))
    return markers


def _scale_from_zero(axes: Axes, costs: Sequence[float]) -> None:
    least, most = min(costs), max(costs)
    if most > _LINEAR_RATIO * least:
        # Linear up to this power of ten, so that a method that sends nothing has a place.
        first = 10.0 ** math.floor(math.log10(least))
        axes.set_xscale("symlog", linthresh=first, linscale=0.7)
        axes.set_xlim(-0.3 * first, 2 * most)
    else:
        axes.set_xlim(-0.05 * most, 1.1 * most)
    short = EngFormatter(sep="")
    axes.xaxis.set_major_formatter(lambda cost, _: short(cost) if cost >= 1 else f"{cost:g}")
