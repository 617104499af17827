"""The policies that agents learnt, in the panels that their protocol declares."""

import math
from dataclasses import replace
from pathlib import Path

from matplotlib.lines import Line2D

from orchestrator.analysis.plots.style import COLOURS, drawing, line_style
from orchestrator.analysis.reports.plots import draw_panel
from orchestrator.analysis.reports.series import read_series
from orchestrator.storage.results import Run


def draw_policy(run: Run, *paths: Path) -> None:
    """Writes the plot to each path, or nothing for a run that logs no such policies."""
    config, titles = run.config, run.display.policy_panels
    agents = range(min(config["agents"], len(COLOURS)))
    wanted = [f"{name}_{agent}" for name in titles for agent in agents]
    series = read_series("", [run], wanted) if wanted else None
    if not series or not (names := [n for n in titles if any(series.has(f"{n}_{one}") for one in agents)]):
        return
    # A deviant that follows a script has no policy.
    styles = {f"agent {one}": one for one in agents if any(series.has(f"{name}_{one}") for name in names)}
    by_agent = [
        replace(series, label=label, curves=series.curves | {n: series.curve(f"{n}_{agent}") for n in names})
        for label, agent in styles.items()
    ]
    columns = math.ceil(len(names) / 2)
    with drawing(*paths, columns=max(0.8 * columns, 1), rows=1.7) as plot:
        plot.suptitle(f"Policies on {config['game']}, {config['seeds']} seed(s)")
        for place, name in enumerate(names, 1):
            axes = plot.add_subplot(math.ceil(len(names) / columns), columns, place)
            draw_panel(axes, name, by_agent, styles)
            axes.set(title=titles[name], ylabel="probability", ylim=(-0.03, 1.03))
        lines = [Line2D([], [], label=label, **line_style(agent)) for label, agent in styles.items()]
        plot.legend(handles=lines, loc="outside lower center", ncols=2 * columns)
