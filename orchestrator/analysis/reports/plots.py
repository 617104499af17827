"""The plots of a report, each of which compares the series of one game."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from orchestrator.analysis.plots.style import PANEL, line_style
from orchestrator.analysis.reports.page import Page
from orchestrator.analysis.reports.series import Series
from orchestrator.analysis.reports.statistics import binned, interval, mean
from orchestrator.storage.figure_names import display_name
from quidpro.arrays import Floats

_POINTS = 200
# Roughly, at the style's font size.
_LETTERS_PER_INCH = 15
LINES_PER_INCH = 5.5
LONGEST_LINE = 70

# The index of each label's style, so that a series looks the same throughout a report.
Styles = Mapping[str, int]


class CurvePanel(NamedTuple):
    """The learning curves of one figure, as a part of a plot."""

    figure: str
    series: Sequence[Series]
    title: str = ""


def learning_curves(
    page: Page, title: str, series: Sequence[Series], styles: Styles, wanted: Sequence[str]
) -> None:
    names = [name for name in dict.fromkeys(wanted) if any(one.has(name) for one in series)]
    side_by_side(page, f"curves {title}", [CurvePanel(name, series) for name in names], styles)


def side_by_side(page: Page, name: str, panels: Sequence[CurvePanel], styles: Styles) -> None:
    """Learning curves in several panels, over one legend."""
    labels = list(dict.fromkeys(one.label for panel in panels for one in panel.series))
    width = max(bin_width(panel.series) for panel in panels)
    caption = "Learning curves: the mean over seeds, in a 95% t interval where there are several." + (
        f" Each point is the mean of {width} epochs." if width > 1 else ""
    )
    columns = 3 if len(panels) in (3, 5, 6) else min(len(panels), 2)
    rows, legend = math.ceil(len(panels) / columns), Legend(labels, columns)
    with page.plot(name, caption, columns, rows + legend.panels) as plot:
        for place, panel in enumerate(panels, 1):
            axes = plot.add_subplot(rows, columns, place, title=panel.title)
            draw_panel(axes, panel.figure, panel.series, styles)
        legend.draw(plot, [Line2D([], [], **line_style(styles[label])) for label in labels])


def draw_panel(axes: Axes, name: str, series: Sequence[Series], styles: Styles) -> None:
    """The learning curves of one figure."""
    width = bin_width(series)
    for one in series:
        if one.has(name):
            epochs = binned(np.arange(1.0, one.epochs + 1)[None], width)[0]
            draw_band(axes, epochs, binned(one.curve(name), width), styles[one.label])
    axes.set(xlabel="epoch", ylabel=display_name(name))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def bin_width(series: Sequence[Series]) -> int:
    return math.ceil(max(one.epochs for one in series) / _POINTS)


def draw_band(axes: Axes, xs: Floats, values: Floats, style: int) -> None:
    look = line_style(style)
    axes.fill_between(xs, *interval(values), color=look["color"], alpha=0.2, linewidth=0)
    axes.plot(xs, mean(values), marker="." if len(xs) < 10 else "", **look)


class Legend:
    """Stands under a plot, which grows to make room for it."""

    def __init__(self, labels: Sequence[str], panels_wide: int) -> None:
        letters = int(PANEL[0] * panels_wide * _LETTERS_PER_INCH)
        self._labels = [textwrap.fill(label, min(letters - 8, LONGEST_LINE)) for label in labels]
        longest = max(len(line) for label in self._labels for line in label.splitlines())
        self._columns = max(1, min(len(labels), letters // (longest + 8)))
        tallest = max(label.count("\n") + 1 for label in self._labels)
        # Its height, as a share of a panel's.
        self.panels = tallest * math.ceil(len(labels) / self._columns) / LINES_PER_INCH / PANEL[1]

    def draw(self, plot: Figure, handles: Sequence[Artist]) -> None:
        plot.legend(handles, self._labels, loc="outside lower center", ncols=self._columns)
