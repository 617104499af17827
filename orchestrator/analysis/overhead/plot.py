"""Peer traffic and time against the number of agents, with a row of panels for each topology."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from orchestrator.analysis.plots.style import COLOURS, drawing

_PANELS = {
    "messages_per_agent_step": "messages of an agent",
    "payload_bytes_per_agent_step": "payload bytes of an agent",
    "socket_bytes_per_agent_step": "socket bytes of an agent",
    "ms_per_step": "time (ms)",
}
# Hollow marks of different sizes, as the counts on several networks lie on top of each other.
_LINES = (("-", "o", 3), ("--", "s", 6), (":", "^", 8), ("-.", "D", 9))
# In the legend's font: the characters to an inch, and the width of a sample line in characters.
_CHARACTERS_PER_INCH, _SAMPLE_CHARACTERS = 14, 10


def draw_growth(peers: pd.DataFrame, title: str, *paths: Path) -> None:
    """`peers` has the rows that sum up peer traffic. Colours go by `name`, and lines by `via`."""
    topologies, sizes = list(dict.fromkeys(peers["topology"])), sorted(set(peers["agents"]))
    colours = {name: _colour(index) for index, name in enumerate(dict.fromkeys(peers["name"]))}
    lines = {via: _line(index) for index, via in enumerate(dict.fromkeys(peers["via"]))}
    panels = [column for column in _PANELS if (peers[column] > 0).any()] or list(_PANELS)[:1]
    with drawing(*paths, columns=max(2, 0.65 * len(panels)), rows=0.85 * len(topologies) + 0.15) as plot:
        grid = plot.subplots(len(topologies), len(panels), sharex=True, sharey="col", squeeze=False)
        for (topology, name, via), curve in peers.groupby(["topology", "name", "via"]):
            for axes, column in zip(grid[topologies.index(topology)], panels, strict=True):
                values = curve[column].where(curve[column] > 0)
                axes.plot(curve["agents"], values, **colours[name], **lines[via])
        for topology, row in zip(topologies, grid, strict=True):
            row[0].set_ylabel(f"{topology:.30}", fontweight="bold")
        for top, bottom, column in zip(grid[0], grid[-1], panels, strict=True):
            top.set(title=_PANELS[column], xscale="log")
            if (peers[column] > 0).any():
                top.set_yscale("log")
                low, high = top.get_ylim()
                top.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
                top.yaxis.set_major_formatter(EngFormatter(sep="") if high > 1e4 else "{x:g}")
                top.yaxis.set_minor_locator(NullLocator())
            bottom.set_xticks(sizes, map(str, sizes))
            bottom.xaxis.set_minor_locator(NullLocator())
            bottom.set_xlabel("agents")
        plot.suptitle(title)
        _add_legend(plot, [colours, {via: line | {"color": "grey"} for via, line in lines.items()}])


def _colour(index: int) -> dict[str, Any]:
    """Once the colours are used up, they come again in a paler shade."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "alpha": 1 / (1 + turn)}


def _line(index: int) -> dict[str, Any]:
    turn, place = divmod(index, len(_LINES))
    _, marker, size = _LINES[(place + turn) % len(_LINES)]
    return {"linestyle": _LINES[place][0], "marker": marker, "markersize": size, "fillstyle": "none"}


def _add_legend(plot: Figure, columns: list[Mapping[str, dict[str, Any]]]) -> None:
    """Long labels wrap, and the plot grows by the legend's height, so nothing is clipped."""
    width = int(_CHARACTERS_PER_INCH * plot.get_figwidth() / len(columns)) - _SAMPLE_CHARACTERS
    rows, blank = max(map(len, columns)), ("", {"visible": False})
    entries = [entry for column in columns for entry in [*column.items(), *[blank] * (rows - len(column))]]
    legend = plot.legend(
        [Line2D([], [], **style) for _, style in entries],
        [textwrap.fill(label, width) for label, _ in entries],
        loc="outside lower center",
        ncols=len(columns),
        handlelength=3,
    )
    plot.set_figheight(plot.get_figheight() + legend.get_window_extent().height / plot.dpi)
