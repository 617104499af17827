"""The Schelling diagram, as Hughes et al. (2018) draw it."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from orchestrator.analysis.plots.style import drawing, point_style
from orchestrator.analysis.reports.statistics import interval, mean
from quidpro.arrays import Array


def draw_schelling(payoffs: Array, *paths: Path) -> None:
    """Takes [seed, other cooperators, (cooperator, defector)], and draws means in 95% t intervals."""
    others = np.arange(payoffs.shape[1])
    with drawing(*paths) as plot:
        axes = plot.add_subplot(xlabel="other cooperators", ylabel="payoff")
        for index, label in enumerate(("cooperator", "defector")):
            look, own = point_style(index), payoffs[..., index]
            axes.fill_between(others, *interval(own), color=look["color"], alpha=0.2, linewidth=0)
            axes.plot(others, mean(own), label=label, markersize=4, **look)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
