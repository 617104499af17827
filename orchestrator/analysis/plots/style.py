"""The look of every plot: sized for a paper's column, with text that stays text."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart, with its pale yellow last.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#b8a900")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP*X"
# The size in inches of one panel, which fills a column of a two-column paper.
PANEL = (3.4, 2.6)

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "font.size": 8,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    # A `$` in a user's name is a dollar sign.
    "text.parse_math": False,
}


@contextlib.contextmanager
def drawing(*paths: Path, columns: float = 1, rows: float = 1) -> Iterator[Figure]:
    """A plot with room for that many panels, saved to each path when the block ends.

    Mathtext is off, so give a logarithmic axis a formatter of its own, such as `EngFormatter`.
    """
    with matplotlib.rc_context():
        # A notebook's own style must not change the files.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        plot = Figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
        yield plot
        for path in paths:
            plot.savefig(path, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
            # Laying out costs as much as drawing, and the next format can keep this layout.
            plot.set_layout_engine(None)


def line_style(index: int) -> dict[str, Any]:
    """How the series with that index is drawn. Dashes tell apart those that share a colour."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": _DASHES[turn % len(_DASHES)]}


def point_style(index: int) -> dict[str, Any]:
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "marker": _MARKERS[(place + turn) % len(_MARKERS)]}
