"""Lays typed keys over a preset or file, leaving behind what belonged to the choices that they replace."""

import contextlib
from collections.abc import Mapping
from typing import Any

from orchestrator.config.defaults import defaults_for
from orchestrator.config.idle import idle_keys, in_effect
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import named, resolve, with_defaults
from orchestrator.config.sources import PARTS, Flat, Source, flatten, read_source, spelling
from quidpro.errors import BadInput

# The keys from which other settings take their defaults.
_CHOICES = ("profile", "agents", *PARTS)
_RESOLVED = {*_CHOICES, "epochs", "episodes", "history", "learn", "timeout_s", "checkpoint_s", "recoveries"}


def gather(source: Source, overrides: Mapping[str, Any]) -> Flat:
    """A preset's or file's settings under the overrides."""
    base, overrides = named(read_source(source)), named(flatten(overrides))
    resolved, before = is_resolved(base), _parts(base)
    base = migrate(base) if resolved else base
    if resolved and any(spelling(overrides.get(key, base[key])) != spelling(base[key]) for key in _CHOICES):
        derived = _derived(base)
        base = {key: value for key, value in base.items() if key not in derived or derived[key] != value}
    after = _parts(base | overrides)
    replaced = tuple(f"{part}." for part, name in before.items() if after[part] != name)
    kept = {key: value for key, value in base.items() if not key.startswith(replaced)}
    idle = {key: why for key, why in idle_keys(kept | overrides).items() if key not in overrides}
    if idle and not resolved:
        # What was idle in the file itself stays, to be refused, unless it only spells out a default.
        mistaken = _idle_alone(base)
        idle = {
            key: why
            for key, why in idle.items()
            if key not in mistaken
            or why.switch in overrides
            or (base[key] == why.default and not isinstance(source, Mapping))
        }
    return in_effect(kept, idle) | overrides


def is_resolved(flat: Flat) -> bool:
    """Whether this is a run's config.yaml, where defaults stand as if they had been chosen."""
    return flat.keys() >= _RESOLVED


def _idle_alone(base: Flat) -> set[str]:
    # The file may name a part that cannot be found here, and that the overrides replace.
    with contextlib.suppress(BadInput):
        return set(idle_keys(base))
    return set()


def _parts(flat: Flat) -> dict[str, str]:
    """The game, protocol and learner that the settings name. A protocol names its learner too."""
    names = {part: spelling(str(flat[part])) for part in PARTS if part in flat}
    return {"learner": with_defaults(names)["learner"]} | names if "protocol" in names else names


def _derived(base: Flat) -> Flat:
    """What a resolved file would hold if nothing but its choices had been given."""
    derived = {"learner": with_defaults({"protocol": base["protocol"]})["learner"]}
    choices = {key: base[key] for key in _CHOICES}
    # A user's own part may have settings without a default.
    with contextlib.suppress(BadInput):
        plain = flatten(resolve(choices).run.model_dump(mode="json", include=set(PARTS)))
        derived |= {key: value for key, value in plain.items() if key not in PARTS}
        derived["agents"] = resolve({key: choices[key] for key in PARTS}).run.agents
    # The protocol is what a run tests, so it stays under another game even if it was the default.
    return {key: value for key, value in (derived | defaults_for(base)).items() if key != "protocol"}
