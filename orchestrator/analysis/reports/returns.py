"""What each agent earns, which their sum hides."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from orchestrator.analysis.plots.style import point_style
from orchestrator.analysis.reports.page import Cell, Page, ReportTable, number
from orchestrator.analysis.reports.plots import Legend, Styles
from orchestrator.analysis.reports.series import Series
from orchestrator.analysis.reports.statistics import interval, mean
from orchestrator.storage.metrics_reader import FINAL_EPOCHS
from orchestrator.storage.results import Run
from quidpro.arrays import Floats

# A run logs payoffs beside the returns if the server enforces its transfers.
_FIGURES = ("return", "payoff")
# The page's table has a column for each of so many agents. Its CSV file has them all.
_SHOWN_AGENTS = 8
# How much of the space between two agents the series are spread over.
_SPREAD = 0.6


def columns(runs: Sequence[Run]) -> list[str]:
    """Those of metrics.csv that `compare_agents` needs."""
    return [f"{figure}_{agent}" for figure in _FIGURES for agent in range(runs[0].config["agents"])]


def compare_agents(page: Page, title: str, series: Sequence[Series], styles: Styles) -> None:
    finals = {
        figure: {one.label: _finals(one, figure) for one in series if one.has(f"{figure}_0")}
        for figure in _FIGURES
    }
    if not (finals := {figure: own for figure, own in finals.items() if own}):
        return
    caption = (
        f"Each agent's final return: the mean over seeds, in a 95% t interval, of the last {FINAL_EPOCHS} "
        "epochs. Each small dot is a seed." + " A payoff includes the enforced transfers." * (len(finals) > 1)
    )
    labels = list(dict.fromkeys(label for own in finals.values() for label in own))
    legend = Legend(labels, 2)
    with page.plot(f"returns {title}", caption, 2, 1 + legend.panels) as plot:
        for place, (figure, own) in enumerate(finals.items(), 1):
            _draw(plot.add_subplot(1, len(finals), place, xlabel="agent", ylabel=figure), own, styles)
        legend.draw(plot, [Line2D([], [], linestyle="", **point_style(styles[label])) for label in labels])
    page.table(
        f"returns means {title}",
        "The same means. The lowest and the highest are taken within each seed, so they show an inequality "
        "that favours another agent in each.",
        _table(finals),
    )


def _finals(series: Series, figure: str) -> Floats:
    """[seed, agent]"""
    agents = range(series.runs[0].config["agents"])
    return np.stack([series.final(f"{figure}_{agent}") for agent in agents], axis=1)


def _draw(axes: Axes, finals: dict[str, Floats], styles: Styles) -> None:
    for index, (label, own) in enumerate(finals.items()):
        look = point_style(styles[label])
        places = np.arange(own.shape[1]) + _SPREAD * ((index + 0.5) / len(finals) - 0.5)
        axes.plot(np.tile(places, len(own)), own.ravel(), ".", color=look["color"], markersize=3, alpha=0.5)
        axes.vlines(places, *interval(own), color=look["color"], linewidth=0.8)
        axes.plot(places, mean(own), linestyle="", markersize=4, **look)
    axes.set_xlim(-0.5, max(own.shape[1] for own in finals.values()) - 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(False, axis="x")


def _table(finals: dict[str, dict[str, Floats]]) -> ReportTable:
    rows: list[dict[str, str]] = []
    exact: list[dict[str, Cell]] = []
    for figure, by_label in finals.items():
        for label, own in by_label.items():
            means = {"lowest": mean(own.min(axis=1)), "highest": mean(own.max(axis=1))}
            means |= {f"agent_{agent}": value for agent, value in enumerate(mean(own))}
            exact.append({"series": label, "figure": figure, **{k: float(v) for k, v in means.items()}})
            shown = list(means.items())[: 2 + _SHOWN_AGENTS]
            rows.append(
                {"Series": label, "Figure": figure}
                | {name.replace("_", " ").capitalize(): number(float(value)) for name, value in shown}
            )
    return ReportTable(rows, exact, text_columns=2)
