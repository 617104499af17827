"""Applies the user's keys to a preset or file, and drops the file's settings that they make obsolete."""

import contextlib
from collections.abc import Mapping
from typing import Any

from orchestrator.config.defaults import defaults_for
from orchestrator.config.idle import idle_keys, in_effect
from orchestrator.config.keys import class_defaults
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import resolve_game, settings_classes, with_defaults, with_names
from orchestrator.config.sources import PARTS, Flat, Source, flatten, read_source, spelling
from quidpro.errors import BadInput

# The keys from which other settings take their defaults.
_CHOICES = ("profile", "agents", *PARTS)
_RESOLVED = {*_CHOICES, "epochs", "episodes", "history", "learn", "timeout_s", "checkpoint_s", "recoveries"}


def gather(source: Source, overrides: Mapping[str, Any]) -> Flat:
    """A preset's or file's settings under the overrides."""
    base, overrides = with_names(read_source(source)), with_names(flatten(overrides))
    resolved, before = is_resolved(base), _parts(base)
    if resolved:
        base = _without_old_defaults(migrate(base), overrides)
    after = _parts(base | overrides)
    replaced = tuple(f"{part}." for part, name in before.items() if after[part] != name)
    kept = {key: value for key, value in base.items() if not key.startswith(replaced)}
    idle = {key: why for key, why in idle_keys(kept | overrides).items() if key not in overrides}
    if idle and not resolved:
        # What was idle in the file itself stays, to be refused, unless it only spells out a default.
        # The file may name a part that cannot be found here, and that the overrides replace.
        with contextlib.suppress(BadInput):
            for key in idle.keys() & idle_keys(base).keys():
                is_default = base[key] == idle[key].default and not isinstance(source, Mapping)
                if not is_default and idle[key].switch not in overrides:
                    del idle[key]
    return in_effect(kept, idle) | overrides


def is_resolved(flat: Flat) -> bool:
    """Whether this is a run's config.yaml, which spells out every default."""
    return flat.keys() >= _RESOLVED


def _parts(flat: Flat) -> dict[str, str]:
    """The game, protocol and learner that the settings name. A protocol names its learner too."""
    names = {part: spelling(str(flat[part])) for part in PARTS if part in flat}
    return {"learner": with_defaults(names)["learner"]} | names if "protocol" in names else names


def _without_old_defaults(config: Flat, overrides: Flat) -> Flat:
    """A run's settings without the defaults that the overrides may change.

    They are told by their values, since the file may have been copied and edited, or be of release 0.1.0.
    """
    changed = {key for key, value in overrides.items() if spelling(value) != spelling(config.get(key))}
    defaults: Flat = {}
    if new_choice := changed.intersection(_CHOICES):
        for part in PARTS:
            defaults |= class_defaults(settings_classes(config)[f"{part}."], f"{part}.")
        defaults |= defaults_for(config) | _parts({"protocol": config["protocol"]})
        # The protocol is what a run tests, so it stays under another game even if it was the default.
        del defaults["protocol"]
    if new_choice or any(key.startswith("game.") for key in changed):
        config = _without_game_defaults(config)
    return {key: value for key, value in config.items() if key not in defaults or defaults[key] != value}


def _without_game_defaults(config: Flat) -> Flat:
    """Without each key that the game would fill in with the same value, such as the size of its board."""
    declared = class_defaults(settings_classes(config)["game."], "game.")
    for key in ["agents", *(key for key, default in declared.items() if default is None)]:
        others = {other: value for other, value in config.items() if other != key}
        # The game may be unable to do without the key.
        with contextlib.suppress(BadInput):
            if resolve_game(others).get(key) == config.get(key):
                config = others
    return config
