"""Lays typed keys over a preset or file, leaving behind what belonged to the choices that they replace."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.config.defaults import defaults_for
from orchestrator.config.migration import migrate
from orchestrator.config.resolve import named, resolve, with_defaults
from orchestrator.config.sources import PARTS, Flat, Source, flatten, read_source, spelling
from quidpro.errors import BadInput
from quidpro.settings import RunSettings

# The keys from which other settings take their defaults.
_CHOICES = ("profile", "agents", *PARTS)
_RESOLVED = {*_CHOICES, "epochs", "episodes", "history", "learn", "timeout_s", "checkpoint_s", "recoveries"}
# Keys, or groups of them, that mean something only where another key has one value.
_CONDITIONAL = {
    "mqtt": ("transport", "mqtt"),
    "network.degree": ("network.topology", "regular"),
    "ray": ("launcher", "ray"),
    "compose": ("launcher", "compose"),
}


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
    idle = {key for key, switch, _ in idle_keys(base | overrides) if resolved or switch in overrides}
    return {key: base[key] for key in base if not key.startswith(replaced) and key not in idle} | overrides


def is_resolved(flat: Flat) -> bool:
    """Whether this is a run's config.yaml, where defaults stand as if they had been chosen."""
    return flat.keys() >= _RESOLVED


def refuse_idle(given: Flat, run: RunSettings) -> None:
    """Refuses a setting that is not at its default, and would have no effect."""
    groups = {group.split(".")[0] for group in _CONDITIONAL}
    defaults = flatten(
        {name: RunSettings.model_fields[name].default.model_dump(mode="json") for name in groups}
    )
    chosen = flatten(run.model_dump(mode="json"))
    for key, switch, needed in idle_keys(chosen):
        if key in given and chosen[key] != defaults[key]:
            raise BadInput(f"{key} does not apply to {switch}={chosen[switch]}, only to {switch}={needed}")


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


def idle_keys(flat: Flat) -> Iterator[tuple[str, str, str]]:
    """Each key without effect, the key that decides so, and the value that this would need."""
    for group, (switch, needed) in _CONDITIONAL.items():
        if spelling(flat.get(switch)) != needed:
            yield from ((key, switch, needed) for key in flat if f"{key}.".startswith(f"{group}."))
