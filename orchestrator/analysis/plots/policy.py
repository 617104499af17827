"""The policies that two DCL agents learnt in a one-step dilemma, as in the poster's panels (d) to (i)."""

from dataclasses import replace
from pathlib import Path

from matplotlib.lines import Line2D

from agent_node.dcl.figures import OFFERS
from orchestrator.analysis.plots.style import drawing, line_style
from orchestrator.analysis.reports.plots import draw_panel
from orchestrator.analysis.reports.series import read_series
from orchestrator.storage.results import Run

_TITLES = {
    "action_c": "Plays C without a deal",
    "proposal_c": "Proposes C",
    "proposal_if": "Proposes C if the other does",
    **{f"commitment_{offer}": f"Commits to ({', '.join(offer.upper())})" for offer in OFFERS},
}
_STYLES = {"0": 0, "1": 1}


def draw_policy(run: Run, *paths: Path) -> None:
    """Writes the plot to each path, or nothing for a run that logs no such policies."""
    config = run.config
    if config["agents"] != len(_STYLES) or "protocol.plan_steps" not in config:
        return
    series = read_series("", [run], [f"{name}_{agent}" for name in _TITLES for agent in _STYLES])
    # A deviant that follows a script has no policy.
    if not series or not (agents := [agent for agent in _STYLES if series.has(f"action_c_{agent}")]):
        return
    names = [name for name in _TITLES if series.has(f"{name}_{agents[0]}")]
    by_agent = [
        replace(
            series,
            label=agent,
            curves=series.curves | {name: series.curve(f"{name}_{agent}") for name in names},
        )
        for agent in agents
    ]
    columns = (len(names) + 1) // 2
    with drawing(*paths, columns=0.8 * columns, rows=1.7) as figure:
        figure.suptitle(
            f"Policies on {config['game']}, {config['seeds']} seed(s); offers are (agent 0, agent 1)"
        )
        for place, name in enumerate(names, 1):
            axes = figure.add_subplot(2, columns, place)
            draw_panel(axes, name, by_agent, _STYLES)
            axes.set(title=_TITLES[name], ylabel="probability", ylim=(-0.03, 1.03))
        lines = [Line2D([], [], label=f"agent {agent}", **line_style(_STYLES[agent])) for agent in agents]
        figure.legend(handles=lines, loc="outside lower center", ncols=len(agents))
