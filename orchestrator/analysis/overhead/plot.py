"""Peer traffic and round times against the number of agents, with a row of panels for each topology."""

from pathlib import Path

import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from orchestrator.analysis.plots.style import drawing, line_style

_PANELS = {
    "messages_per_agent_step": "messages",
    "frames_per_agent_step": "frames",
    "bytes_per_agent_step": "bytes of frames",
    "socket_bytes_per_agent_step": "socket bytes",
    "round_ms_median": "median round (ms)",
}
# Hollow marks of different sizes, as the transports' message counts lie on top of each other.
_TRANSPORTS = {"grpc": ("-", "o", 3), "mqtt": ("--", "s", 6), "memory": (":", "^", 8)}


def draw_growth(peers: pd.DataFrame, title: str, *paths: Path) -> None:
    """`peers` has the rows that sum up peer traffic, with each curve's name in `name`."""
    names, topologies = list(dict.fromkeys(peers["name"])), list(dict.fromkeys(peers["topology"]))
    panels = [column for column in _PANELS if (peers[column] > 0).any()] or list(_PANELS)[:1]
    sizes, lines = sorted(set(peers["agents"])), {}
    with drawing(*paths, columns=max(2, 0.6 * len(panels)), rows=0.75 * len(topologies) + 0.3) as plot:
        grid = plot.subplots(len(topologies), len(panels), sharex=True, sharey="col", squeeze=False)
        for (topology, name, transport), curve in peers.groupby(["topology", "name", "transport"]):
            dashes, marker, size = _TRANSPORTS[str(transport)]
            style = line_style(names.index(name)) | {
                "linestyle": dashes,
                "marker": marker,
                "markersize": size,
            }
            for axes, column in zip(grid[topologies.index(topology)], panels, strict=True):
                values = curve[column].where(curve[column] > 0)
                (lines[f"{name}, {transport}"],) = axes.plot(
                    curve["agents"], values, fillstyle="none", **style
                )
        for topology, row in zip(topologies, grid, strict=True):
            row[0].set_ylabel(f"{topology:.30}", fontweight="bold")
        for top, bottom, column in zip(grid[0], grid[-1], panels, strict=True):
            top.set(title=_PANELS[column], xscale="log")
            if (peers[column] > 0).any():
                top.set_yscale("log")
                low, high = top.get_ylim()
                top.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
                top.yaxis.set_major_formatter(EngFormatter(sep="") if low > 1 else "{x:g}")
                top.yaxis.set_minor_locator(NullLocator())
            bottom.set_xticks(sizes, map(str, sizes))
            bottom.xaxis.set_minor_locator(NullLocator())
            bottom.set_xlabel("agents")
        plot.suptitle(title)
        plot.legend(lines.values(), lines, loc="outside lower center", ncols=min(len(lines), 6))
