"""What each series of a report cost in traffic, ranked by bytes."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

from orchestrator.analysis.plots.style import COLOURS, PANEL, line_style, point_style
from orchestrator.analysis.plots.welfare import WelfarePoint, draw_welfare_against_cost
from orchestrator.analysis.reports.page import Cell, Page, ReportTable, number
from orchestrator.analysis.reports.plots import (
    LINES_PER_INCH,
    LONGEST_LINE,
    Legend,
    Styles,
    bin_width,
    draw_band,
)
from orchestrator.analysis.reports.series import Series
from orchestrator.analysis.reports.statistics import binned
from orchestrator.analysis.traffic import by_kind, by_link, counted_episodes, measured_with
from orchestrator.storage.figure_names import WELFARE, display_name
from orchestrator.storage.results import Run
from quidpro.exchange.meter import MESSAGES, PAYLOAD_BYTES
from quidpro.plan import ENV
from quidpro.wire.frames import ENV_KINDS

_DEGREE = re.compile(r" network\.degree=(\d+)")


def compare_traffic(page: Page, title: str, series: Sequence[Series], styles: Styles) -> None:
    """Plots payload bytes or, where no run has counted any, messages. Then come the tables."""
    for cost in (PAYLOAD_BYTES, MESSAGES):
        counted = [one for one in series if not np.isnan(one.curve(cost)).any()]
        if any(one.curve(cost).any() for one in counted):
            if left_out := [one.label for one in series if np.isnan(one.curve(cost)).any()]:
                page.text(
                    f"The plots of traffic leave out {'; '.join(left_out)}, "
                    f"whose {display_name(cost)} were not all counted."
                )
            _welfare_against_cost(page, title, counted, styles, cost)
            _cost_by_kind(page, title, counted, cost)
            break
    # Those whose payload is unknown come last.
    ranked = sorted(series, key=lambda one: -np.nan_to_num(_mean_cost(one, PAYLOAD_BYTES), nan=-1))
    runs = [(one.label, run) for one in ranked for run in one.runs]
    _add_table(
        page,
        f"traffic totals {title}",
        "Traffic of all agents up to each run's last checkpoint, ranked by the peers' payload per episode. "
        "The payload is the messages' values alone, and “bytes” are those of the frames. A frame is shared "
        "by the seeds, episodes and window shown. “env” is all traffic with the environment server. "
        "In memory frames have no bytes. Under MQTT, frames count both to the broker and from it.",
        [row for label, run in runs for row in _rows_by_kind(label, run)],
    )
    _add_table(
        page,
        f"traffic layers {title}",
        "The same traffic in layers, for all links between peers and all with the environment server. "
        "Frames hold the payload. Sockets carry the frames, MQTT's seals, and the transport's own bytes.",
        [row for label, run in runs for row in _rows_by_link(label, run)],
        text_columns=3,
    )


def _mean_cost(series: Series, cost: str) -> float:
    return float(series.curve(cost).mean() / counted_episodes(series.runs[0]))


def _welfare_against_cost(
    page: Page, title: str, series: Sequence[Series], styles: Styles, cost: str
) -> None:
    words = display_name(cost)
    caption = (
        f"Welfare against the {words} that all agents send each other, with 95% t intervals. Left: at the "
        "end of training. Right: against all that one seed has sent so far. "
        "A method that sends none is a horizontal line at its final welfare."
    )
    points = [_final_point(one, styles, cost) for one in series]
    if any(one.line for one in points):
        caption += " A grey line joins the runs that differ only in each agent's number of neighbours."
    legend, width = Legend([one.label for one in series], 2), bin_width(series)
    with page.plot(f"welfare {title}", caption, 2, 1 + legend.panels) as plot:
        at_end, over_time = plot.subplots(1, 2)
        draw_welfare_against_cost(at_end, points, f"{words} per episode")
        handles = []
        for one in series:
            style = styles[one.label]
            sent = binned(np.cumsum(one.curve(cost), axis=1), width).mean(axis=0)
            if (begun := sent > 0).any():
                draw_band(over_time, sent[begun], binned(one.curve(WELFARE), width)[:, begun], style)
            else:
                over_time.axhline(one.final_mean(), **line_style(style))
            handles.append(Line2D([], [], **point_style(style) | line_style(style)))
        over_time.set(xlabel=f"{words} sent", xscale="log", ylabel=display_name(WELFARE))
        over_time.xaxis.set_major_formatter(EngFormatter(sep=""))
        low, high = over_time.get_xlim()
        over_time.xaxis.set_minor_formatter(EngFormatter(sep="") if high < 10 * low else NullFormatter())
        legend.draw(plot, handles)


def _final_point(series: Series, styles: Styles, cost: str) -> WelfarePoint:
    spent = series.final(cost) / counted_episodes(series.runs[0])
    point = WelfarePoint(series.label, spent, series.final(WELFARE), styles[series.label])
    if degree := _DEGREE.search(series.label):
        return point._replace(note=degree[1], line=_DEGREE.sub("", series.label))
    return point


def _cost_by_kind(page: Page, title: str, series: Sequence[Series], cost: str) -> None:
    saved = {one.label: runs for one in series if (runs := [run for run in one.runs if len(run.traffic)])}
    # [series, kind], with the dearest series first.
    table = pd.DataFrame({label: _per_episode(runs, cost) for label, runs in saved.items()}).T.fillna(0)
    if not table.to_numpy().any():
        return
    table = table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    words = display_name(cost)
    caption = (
        f"{words.capitalize()} between agents in one episode, by kind: the total of all agents, "
        "averaged over training."
    )
    legend = Legend(list(table.columns), 2)
    labels = [textwrap.fill(label, LONGEST_LINE // 2) for label in table.index]
    lines = sum(label.count("\n") + 1.4 for label in labels)
    rows = (0.55 + lines / LINES_PER_INCH) / PANEL[1] + legend.panels
    with page.plot(f"traffic {title}", caption, 2, rows) as plot:
        axes, ends, handles = plot.add_subplot(), np.zeros(len(table)), []
        for index, widths in enumerate(table.to_numpy().T):
            turn, place = divmod(index, len(COLOURS))
            bars = axes.barh(range(len(table)), widths, 0.7, ends, color=COLOURS[place], hatch="//" * turn)
            handles.append(bars[0])
            ends = ends + widths
        for row, end in enumerate(ends):
            axes.annotate(f"{end:,.0f}", (end, row), (3, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(table)), labels)
        axes.set(xlabel=f"{words} per episode", xlim=(0, 1.15 * ends.max()), ylim=(len(table) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(False, axis="y")
        legend.draw(plot, handles)


def _per_episode(runs: Sequence[Run], cost: str) -> pd.Series[float]:
    """By kind, between peers."""
    totals = pd.concat([by_kind(run)[cost] for run in runs], axis=1).sum(axis=1)
    episodes: int = sum(
        run.summary.get("epochs", 0) * run.config["seeds"] * counted_episodes(run) for run in runs
    )
    return totals[~totals.index.isin(ENV_KINDS)] / (episodes or math.nan)


def _rows_by_kind(label: str, run: Run) -> list[dict[str, Cell]]:
    config, kinds = run.config, by_kind(run)
    shared = {
        "seeds": config["seeds"],
        "episodes": config["episodes"],
        "window": config["network.window"],
        "epochs": run.summary.get("epochs", 0),
    }
    totals = dict(kinds[~(with_env := kinds.index.isin(ENV_KINDS))].iterrows())
    if with_env.any():
        totals[ENV] = kinds[with_env].sum(skipna=False)
    return [
        {"series": label, "kind": str(kind), **shared, **_cells(counts)} for kind, counts in totals.items()
    ]


def _rows_by_link(label: str, run: Run) -> list[dict[str, Cell]]:
    return [
        {"series": label, "links": str(link), "measured_with": measured_with(run), **_cells(counts)}
        for link, counts in by_link(run).iterrows()
    ]


def _cells(counts: pd.Series[float]) -> dict[str, Cell]:
    return {str(name): count if math.isnan(count) else int(count) for name, count in counts.items()}


def _add_table(
    page: Page, name: str, caption: str, exact: Sequence[Mapping[str, Cell]], text_columns: int = 2
) -> None:
    rows = [
        {
            display_name(column).capitalize(): cell if isinstance(cell, str) else number(cell, 0)
            for column, cell in row.items()
        }
        for row in exact
    ]
    if rows:
        page.table(name, caption, ReportTable(rows, exact, text_columns))
