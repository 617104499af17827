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
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from orchestrator.analysis.plots.style import COLOURS, PANEL, line_style, point_style
from orchestrator.analysis.reports.page import Page
from orchestrator.analysis.reports.series import Series
from orchestrator.analysis.reports.statistics import binned, interval, mean
from orchestrator.storage.figure_names import WELFARE, display_name
from quidpro.arrays import Floats

_POINTS = 200
# Roughly, at the style's font size.
_LETTERS_PER_INCH = 15
_LINES_PER_INCH = 5.5
_LONGEST_LINE = 70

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
    rows, legend = math.ceil(len(panels) / columns), _Legend(labels, columns)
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
            _draw_band(axes, epochs, binned(one.curve(name), width), styles[one.label])
    axes.set(xlabel="epoch", ylabel=display_name(name))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def bin_width(series: Sequence[Series]) -> int:
    return math.ceil(max(one.epochs for one in series) / _POINTS)


def traffic_by_kind(page: Page, title: str, series: Sequence[Series]) -> None:
    counted = dict.fromkeys(name for one in series for name in one.curves if name.startswith("messages_"))
    caption = (
        "Messages between agents in one episode, by kind: the total of all agents, averaged over training."
    )
    legend = _Legend([name.removeprefix("messages_") for name in counted], 2)
    labels = [textwrap.fill(one.label, _LONGEST_LINE // 2) for one in series]
    lines = sum(label.count("\n") + 1.4 for label in labels)
    rows = (0.55 + lines / _LINES_PER_INCH) / PANEL[1] + legend.panels
    with page.plot(f"traffic {title}", caption, 2, rows) as plot:
        axes, ends, handles = plot.add_subplot(), np.zeros(len(series)), []
        for index, name in enumerate(counted):
            widths = np.array([_per_episode(one, name).mean() for one in series])
            turn, place = divmod(index, len(COLOURS))
            bars = axes.barh(range(len(series)), widths, 0.7, ends, color=COLOURS[place], hatch="//" * turn)
            handles.append(bars[0])
            ends = ends + widths
        for row, end in enumerate(ends):
            axes.annotate(f"{end:,.0f}", (end, row), (3, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(series)), labels)
        axes.set(xlabel="messages per episode", xlim=(0, 1.1 * ends.max()), ylim=(len(series) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(False, axis="y")
        legend.draw(plot, handles)


def welfare_against_messages(page: Page, title: str, series: Sequence[Series], styles: Styles) -> None:
    caption = (
        "Welfare against the messages of all agents, with 95% t intervals. Left: at the end of "
        "training. Right: against the messages that one seed has sent so far. "
        "A method that sends none is a horizontal line at its final welfare."
    )
    legend, width = _Legend([one.label for one in series], 2), bin_width(series)
    with page.plot(f"welfare {title}", caption, 2, 1 + legend.panels) as plot:
        at_end, over_time = plot.subplots(1, 2, sharey=True)
        handles = []
        for one in series:
            style, final = styles[one.label], one.final(WELFARE)
            cost = np.nan_to_num(mean(one.final("messages"))) / one.runs[0].config["episodes"]
            at_end.plot([cost, cost], interval(final), color=line_style(style)["color"])
            at_end.plot(cost, mean(final), **point_style(style))
            sent = binned(np.nancumsum(one.curve("messages"), axis=1), width).mean(axis=0)
            if (begun := sent > 0).any():
                _draw_band(over_time, sent[begun], binned(one.curve(WELFARE), width)[:, begun], style)
            else:
                over_time.axhline(float(mean(final)), **line_style(style))
            handles.append(Line2D([], [], **point_style(style) | line_style(style)))
        at_end.set(xlabel="messages per episode", ylabel=display_name(WELFARE))
        over_time.set(xlabel="messages sent", xscale="log")
        for axes in (at_end, over_time):
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        low, high = over_time.get_xlim()
        over_time.xaxis.set_minor_formatter(EngFormatter(sep="") if high < 10 * low else NullFormatter())
        legend.draw(plot, handles)


def _per_episode(series: Series, count: str) -> Floats:
    return np.nan_to_num(series.curve(count)) / int(series.runs[0].config["episodes"])


def _draw_band(axes: Axes, xs: Floats, values: Floats, style: int) -> None:
    look = line_style(style)
    axes.fill_between(xs, *interval(values), color=look["color"], alpha=0.2, linewidth=0)
    axes.plot(xs, mean(values), marker="." if len(xs) < 10 else "", **look)


class _Legend:
    """Stands under a plot, which grows to make room for it."""

    def __init__(self, labels: Sequence[str], panels_wide: int) -> None:
        letters = int(PANEL[0] * panels_wide * _LETTERS_PER_INCH)
        self._labels = [textwrap.fill(label, min(letters - 8, _LONGEST_LINE)) for label in labels]
        longest = max(len(line) for label in self._labels for line in label.splitlines())
        self._columns = max(1, min(len(labels), letters // (longest + 8)))
        tallest = max(label.count("\n") + 1 for label in self._labels)
        # Its height, as a share of a panel's.
        self.panels = tallest * math.ceil(len(labels) / self._columns) / _LINES_PER_INCH / PANEL[1]

    def draw(self, plot: Figure, handles: Sequence[Artist]) -> None:
        legend = plot.legend(handles, [" "] * len(handles), loc="outside lower center", ncols=self._columns)
        # Some releases of matplotlib leave out an entry whose label begins with an underscore.
        for text, label in zip(legend.get_texts(), self._labels, strict=True):
            text.set_text(label)
