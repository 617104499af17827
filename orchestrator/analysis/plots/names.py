"""Writes each point's name beside it, where it covers neither a point nor another name."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

_FONT_SIZE = 8
# In points: a marker's radius, and the distances at which a name may stand. All but the first need a line.
_RADIUS, _DISTANCES = 3.5, (5, 12, 19, 27, 36, 46, 58)
_DEGREES = (0, 180, 90, 270, 35, -35, 145, 215, 65, -65, 115, 245)
_LINE = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkA": 0, "shrinkB": _RADIUS}


class Name(NamedTuple):
    text: str
    # Its point, in the axes' units.
    place: tuple[float, float]
    colour: str


def name_points(axes: Axes, names: Sequence[Name]) -> None:
    """Call it last, once the plot is laid out. Earlier points get the better places."""
    scale, frame = axes.figure.dpi / 72, axes.get_window_extent()
    centres = [axes.transData.transform(name.place) for name in names]
    taken = [Bbox([centre, centre]).padded(_RADIUS * scale) for centre in centres]
    for name, centre in zip(names, centres, strict=True):
        trial = axes.text(0, 0, name.text, fontsize=_FONT_SIZE)
        width, height = trial.get_window_extent().size
        trial.remove()
        options = []
        for distance, across, up in _directions():
            middle = centre + distance * scale * np.array([across, up])
            # The side that faces the point is the one at that distance.
            middle += [width / 2 * round(across * 1.4), height / 2 * round(up * 0.6)]
            box = Bbox.from_bounds(middle[0] - width / 2, middle[1] - height / 2, width, height)
            outside = not (frame.contains(*box.min) and frame.contains(*box.max))
            options.append(((outside, box.count_overlaps(taken)), distance, box, middle))
        _, distance, box, middle = min(options, key=lambda option: option[0])
        taken.append(box.padded(scale))
        axes.annotate(
            name.text,
            name.place,
            tuple((middle - centre) / scale),
            textcoords="offset points",
            fontsize=_FONT_SIZE,
            color=name.colour,
            ha="center",
            va="center",
            arrowprops=_LINE if distance > _DISTANCES[0] else None,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.9, "pad": 0.3},
            zorder=2.5,
        )


def _directions() -> Iterator[tuple[float, float, float]]:
    for distance in _DISTANCES:
        for angle in map(math.radians, _DEGREES):
            yield distance, math.cos(angle), math.sin(angle)
