"""Brings large observations, such as pixels and coordinates, to between −1 and 1.

Features are numbered through all agents' observations in turn.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from env_server.adapters.observations import leaves
from quidpro.arrays import Floats
from quidpro.errors import BadInput

# The first feature, the number of features, and the values that become −1 and 1.
Range = tuple[int, int, float, float]
# What to subtract from an agent's features, and what to divide them by.
Scale = tuple[Floats, Floats]

# Networks learn well enough from features up to this size.
LARGE = 8
# Declared bounds that are this many times wider than all that was seen are taken for mere placeholders.
LOOSE = 16


def may_be_large(space: spaces.Space[Any]) -> bool:
    return any(isinstance(leaf, spaces.Box) for leaf in leaves(space))


def find_ranges(agents: Sequence[spaces.Space[Any]], lowest: Floats, highest: Floats) -> list[Range]:
    """The ranges of the features that were seen to be large. One that was never seen is NaN."""
    found: list[tuple[float, float] | None] = []
    for leaf in (leaf for space in agents for leaf in leaves(space)):
        features = slice(len(found), len(found) + spaces.flatdim(leaf))
        if isinstance(leaf, spaces.Box):
            found += _box_ranges(leaf, lowest[features], highest[features])
        else:
            found += [None] * spaces.flatdim(leaf)
    ranges, first = [], 0
    for bounds, alike in itertools.groupby(found):
        count = len(list(alike))
        if bounds:
            ranges.append((first, count, *bounds))
        first += count
    return ranges


def scales(ranges: Sequence[Range], sizes: Sequence[int]) -> list[Scale | None]:
    """For each agent, its scale if it needs one."""
    centres, radii = np.zeros(sum(sizes), np.float32), np.ones(sum(sizes), np.float32)
    for first, count, low, high in ranges:
        if first + count > sum(sizes):
            raise BadInput(
                f"game.autoscale_ranges: a range ends at feature {first + count - 1}, "
                f"but the agents' features are numbered 0 to {sum(sizes) - 1}"
            )
        centres[first : first + count], radii[first : first + count] = (low + high) / 2, (high - low) / 2
    ends = np.cumsum(sizes)[:-1]
    by_agent = zip(np.split(centres, ends), np.split(radii, ends), strict=True)
    return [(centre, radius) if centre.any() or (radius != 1).any() else None for centre, radius in by_agent]


def _box_ranges(box: spaces.Box, lowest: Floats, highest: Floats) -> list[tuple[float, float] | None]:
    # A picture is scaled as a whole, and a table by its columns.
    picture = len(box.shape) > 2 or box.dtype == np.uint8
    columns = 1 if picture or not box.shape else box.shape[-1]
    lows, highs = (
        [pick.reduce(np.reshape(values, (-1, columns)).astype(float)).tolist() for values in pair]
        for pick, pair in ((np.fmin, (box.low, lowest)), (np.fmax, (box.high, highest)))
    )
    return list(map(_range, *lows, *highs, strict=True)) * (len(lowest) // columns)


def _range(low: float, lowest: float, high: float, highest: float) -> tuple[float, float] | None:
    if np.isnan(lowest):
        # Its agent never entered, so the bounds are all there is to go by.
        return (low, high) if max(-low, high) > LARGE and 0 < high - low < 2**24 else None
    if (size := max(-lowest, highest)) <= LARGE:
        return None
    # What never changed in the trials might yet change by as much as its size.
    spread = highest - lowest or size
    if low <= lowest <= highest <= high and 0 < high - low <= LOOSE * spread:
        return low, high
    radius = 2.0 ** np.ceil(np.log2(spread / 2))
    centre = round((lowest + highest) / radius) * radius / 2
    return float(centre - radius), float(centre + radius)
