"""Where environments keep a mask, and the observation that comes with one."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

MASK_KEYS = ("action_mask", "action_masks")
# Where an observation that comes with a mask keeps the rest: in PettingZoo, and in RLlib's examples.
VIEW_KEYS = ("observation", "observations", "obs")
# For `isinstance` in every step. Naming dict first spares the usual case a slow abstract check.
MAPPING = (dict, Mapping)


def find_mask(*places: Any) -> Any:
    """The first mask in any of these observations or infos, or None."""
    for told in places:
        if not isinstance(told, np.ndarray) and isinstance(told, MAPPING) and told:
            for key in MASK_KEYS:
                if (mask := told.get(key)) is not None:
                    return mask
    return None


def unwrapped(observation: Any, space: spaces.Space[Any]) -> Any:
    """PettingZoo's tutorial puts a mask beside the observation, and declares only the latter's space."""
    if not isinstance(observation, dict):
        return observation
    if isinstance(space, spaces.Dict) and observation.keys() >= space.spaces.keys():
        return observation
    return next((observation[key] for key in VIEW_KEYS if key in observation), observation)


def leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    """The spaces inside Dicts and Tuples, in the order in which Gymnasium flattens them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from leaves(part)
    else:
        yield space
