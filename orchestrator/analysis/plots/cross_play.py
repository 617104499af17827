"""Cross-play matrices, as heat maps."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from orchestrator.analysis.plots.style import PANEL, drawing

_CELL_INCHES = 0.4
# A larger matrix has no room for numbers in its cells.
_MOST_NUMBERED = 10
_LONGEST_LINE = 24
_INCHES_PER_LETTER = 0.065


def draw_cross_play(matrices: Mapping[str, pd.DataFrame], side: str, *paths: Path) -> None:
    """A panel for each figure. `side` says what the rows and columns are, such as "seed"."""
    labels = [textwrap.fill(str(name), _LONGEST_LINE) for name in next(iter(matrices.values())).index]
    margin = _INCHES_PER_LETTER * max(len(line) for label in labels for line in label.splitlines())
    inches = max(2, _CELL_INCHES * min(len(labels), _MOST_NUMBERED))
    if side != "seed":
        # Every name needs its line, where a reader can count seeds.
        inches = max(inches, len(labels) * 0.15 * max(label.count("\n") + 1 for label in labels))
    width, height = len(matrices) * (inches + 1) + margin + 0.3, inches + 0.7 * margin + 0.7
    with drawing(*paths, columns=width / PANEL[0], rows=height / PANEL[1]) as plot:
        panels = plot.subplots(1, len(matrices), sharey=True, squeeze=False)[0]
        every = math.ceil(len(labels) * 0.2 / inches) if side == "seed" else 1
        for axes, (figure, matrix) in zip(panels, matrices.items(), strict=True):
            _draw_cells(axes, matrix)
            slant = {} if side == "seed" else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(0, len(labels), every), labels[::every], **slant)
            axes.set_yticks(range(0, len(labels), every), labels[::every])
            title = "Payoff of the lone agent" if figure == "payoff" else figure.capitalize()
            axes.set(title=title, xlabel=f"{side} of its partners")
        panels[0].set_ylabel(f"{side} of the lone agent")


def _draw_cells(axes: Axes, matrix: pd.DataFrame) -> None:
    values = matrix.to_numpy(float)
    # The colours start from 0, or noise between like cells would fill their whole range.
    image = axes.imshow(
        values, "viridis", aspect="auto", vmin=values.min(initial=0), vmax=values.max(initial=0)
    )
    axes.figure.colorbar(image, ax=axes)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    digits = int(np.clip(2 - math.floor(math.log10(max(np.abs(values).max(), 0.1))), 0, 2))
    for (row, column), value in np.ndenumerate(values) if len(values) <= _MOST_NUMBERED else ():
        colour = "black" if np.asarray(image.norm(value)) > 0.55 else "white"
        text = f"{value:z.{digits}f}".replace("-", "−")
        axes.text(column, row, text, ha="center", va="center", color=colour)
