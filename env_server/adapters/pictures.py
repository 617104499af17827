"""Finds the picture with which an observation's features begin: an array of two or three axes."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from env_server.adapters.observations import leaves

Shape = tuple[int, ...]


def find_shapes(agents: Sequence[spaces.Space[Any]]) -> tuple[Shape, ...] | None:
    """For each agent, the shape of its first features. None if nobody's begin with a picture."""
    if not any(map(_leading_picture, agents)):
        return None
    return tuple(_leading_picture(space) or (spaces.flatdim(space),) for space in agents)


def looks_channels_last(shapes: Sequence[Shape]) -> bool:
    """Two equal neighbouring axes are taken for rows and columns; otherwise the shorter end is the planes."""
    for first, middle, last in (shape for shape in shapes if len(shape) == 3):
        return first == middle or (middle != last and last <= first)
    return False


def picture_first(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """A Dict, with the part that has its largest picture moved to the front."""
    if not isinstance(space, spaces.Dict) or not any(map(_leading_picture, space.values())):
        return space
    pictures = [key for key, part in space.items() if _leading_picture(part)]
    first = max(pictures, key=lambda key: spaces.flatdim(space[key]))
    # Unlike a dict, a list keeps its order.
    return spaces.Dict(sorted(space.items(), key=lambda item: item[0] != first))


def _leading_picture(space: spaces.Space[Any]) -> Shape | None:
    first = next(leaves(space), None)
    if isinstance(first, spaces.Box | spaces.MultiBinary) and len(first.shape) in (2, 3):
        return tuple(map(int, first.shape))
    return None
