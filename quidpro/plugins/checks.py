"""Checks of what a user's own game, protocol or learner returns, worded for its author."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from quidpro.arrays import Array

_KINDS = {"numbers": "fiub", "integers": "iu", "booleans": "b"}


class BadPlugin(ValueError):
    """A user's class returned what its hook does not promise."""


def expect_array(source: str, value: Any, axes: Mapping[str, int], of: str = "numbers") -> Array:
    """`value` as an array, if it is finite and has the named axes. `source` says who returned it."""
    array = _shaped(source, value, axes, of)
    if not np.isfinite(array).all():
        raise BadPlugin(f"{source} returned a number that is not finite")
    return array


def expect_actions(source: str, value: Any, batch: tuple[int, int], valid: range, continuous: bool) -> Array:
    """Continuous ones are any `valid.stop` numbers."""
    axes = {"seed": batch[0], "episode": batch[1]}
    if continuous:
        return expect_array(source, value, axes | {"dimension": valid.stop})
    actions = expect_array(source, value, axes, "integers")
    for extreme in (int(actions.min()), int(actions.max())):
        if extreme not in valid:
            raise BadPlugin(f"{source} returned the action {extreme}, not one of {valid[0]} to {valid[-1]}")
    return actions


def expect_figures(source: str, figures: Any, seeds: int) -> dict[str, Array]:
    for name in _named(source, figures):
        if name in ("seed", "epoch", "efficiency", "messages", "payload_bytes") or name.startswith(
            ("return_", "shaped_return_", "messages_")
        ):
            raise BadPlugin(f"{source} returned a figure {name!r}, a name that metrics.csv keeps for its own")
    return {name: _shaped(f"{source}, for {name!r},", figures[name], {"seed": seeds}) for name in figures}


def expect_state(source: str, state: Any, seeds: int) -> dict[str, Array]:
    arrays = {}
    for name, value in _named(source, state).items():
        array = arrays[name] = _numeric(f"{source}, for {name!r},", value, "numbers")
        if array.shape[:1] != (seeds,):
            raise BadPlugin(
                f"{source}, for {name!r}, returned shape {list(array.shape)}, "
                f"whose first axis must be the seed, of length {seeds}"
            )
    return arrays


def _shaped(source: str, value: Any, axes: Mapping[str, int], of: str = "numbers") -> Array:
    array = _numeric(source, value, of)
    if array.shape != tuple(axes.values()):
        raise BadPlugin(
            f"{source} returned shape {list(array.shape)}, not [{', '.join(axes)}] = {list(axes.values())}"
        )
    return array


def _numeric(source: str, value: Any, of: str) -> Array:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadPlugin(f"{source} returned no array: {error}") from None
    if array.dtype.kind not in _KINDS[of]:
        found = f"{value!r:.60}" if array.dtype == object else array.dtype
        raise BadPlugin(f"{source} returned {found}, not an array of {of}")
    return array


def _named(source: str, arrays: Any) -> Mapping[str, Any]:
    if not (isinstance(arrays, Mapping) and all(isinstance(name, str) for name in arrays)):
        raise BadPlugin(f"{source} returned {arrays!r:.60}, not a dict of names and arrays")
    return arrays
