"""The benchmark's plot: welfare against bytes for each game, with what is exploitable marked."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from orchestrator.analysis.benchmark.records import NONE, TEAM
from orchestrator.analysis.benchmark.standings import Standings
from orchestrator.analysis.benchmark.tables import EXPLOITABLE, UNDECIDED
from orchestrator.analysis.plots.names import Name, name_points
from orchestrator.analysis.plots.style import drawing, point_style
from orchestrator.analysis.plots.welfare import WelfarePoint, draw_welfare_against_cost
from orchestrator.analysis.reports.statistics import mean

# For each answer of `is_exploitable`: its words, and the index of its style.
_VERDICTS = {False: ("no cheat was found", 0), True: ("exploitable", 1), None: ("undecided", 6)}
_LEVELS: dict[str, dict[str, Any]] = {
    TEAM: {"label": "team: all rewards are pooled", "linestyle": "--"},
    NONE: {"label": "none: each learns alone", "linestyle": ":"},
}
_LEVEL: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}


def draw_plot(games: Sequence[Standings], *paths: Path) -> None:
    # The key takes the place of one more panel.
    columns = 2 if len(games) in (1, 3) else 3
    rows = math.ceil((len(games) + 1) / columns)
    with drawing(*paths, columns=columns, rows=1.15 * rows) as plot:
        panels = [plot.add_subplot(rows, columns, place) for place in range(1, len(games) + 2)]
        named = [_draw_game(axes, game) for axes, game in zip(panels, games, strict=False)]
        _draw_key(panels[-1], {game.is_exploitable(row) for game in games for row in game.scored})
        # Names are placed by where the points end up.
        plot.draw_without_rendering()
        plot.set_layout_engine(None)
        for axes, names in zip(panels, named, strict=False):
            name_points(axes, names)


def _draw_game(axes: Axes, game: Standings) -> list[Name]:
    points = []
    for row in game.scored:
        verdict = game.is_exploitable(row)
        cost, welfare, style = row.of("bytes_per_step"), row.of("welfare"), _VERDICTS[verdict][1]
        points.append(WelfarePoint(row.protocol, cost, welfare, style, hollow=bool(verdict)))
    markers = draw_welfare_against_cost(axes, points, "payload bytes per step")
    for line in axes.lines:
        line.set(**{"markersize": 5} if line in markers else {"alpha": 0.3, "linewidth": 1})
    for name, look in _LEVELS.items():
        if math.isfinite(level := game.welfare_of(name)):
            axes.axhline(level, zorder=1, **_LEVEL, **look)
    # Three seeds can give an interval so wide that it would squeeze all the means together.
    means = [float(mean(one.welfare)) for one in points]
    room = 0.16 * (max(means) - min(means)) or 1
    axes.set_ylim(min(means) - room, max(means) + room)
    axes.set_title(game.title, loc="left", fontweight="bold")
    # Where points hide each other, a name's colour still gives its verdict.
    return [
        Name(one.label, (float(mean(one.cost)), welfare), point_style(one.style)["color"])
        for one, welfare in zip(points, means, strict=True)
    ]


def _draw_key(axes: Axes, verdicts: set[bool | None]) -> None:
    markers = [
        Line2D([], [], label=words, linestyle="", mfc="white" if verdict else None, **point_style(style))
        for verdict, (words, style) in _VERDICTS.items()
        if verdict is not None or None in verdicts
    ]
    levels = [Line2D([], [], **_LEVEL, **look) for look in _LEVELS.values()]
    axes.legend(handles=[*markers, *levels], loc="upper left", borderaxespad=0, labelspacing=0.7)
    text = f"The cheat is one agent's best response to the frozen others. Exploitable: {EXPLOITABLE}"
    text += f" Undecided: {UNDECIDED}" * (None in verdicts)
    lines = (textwrap.fill(part, 48) for part in (text, "Points are means over seeds, in 95% intervals."))
    axes.text(0.01, 0.48, "\n\n".join(lines), va="top", color="0.3", transform=axes.transAxes)
    axes.set_axis_off()
