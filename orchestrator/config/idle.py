"""Finds the keys that have no effect beside the other settings, from the `Needs` of their classes."""

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, cast

from agent_node.protocols import find_protocol
from orchestrator.config.keys import below, class_defaults, fields, is_within, members
from orchestrator.config.resolve import resolve_game, settings_classes, settings_of_agent, with_defaults
from orchestrator.config.sources import PARTS, Flat, as_typed, flat_settings, spelling
from quidpro.errors import BadInput
from quidpro.settings import Needs, RunSettings, Settings

_DEGREE, _WINDOW = "network.degree", "network.window"


@dataclass(frozen=True)
class Idle:
    reason: str
    # The key whose value makes this one idle.
    switch: str
    default: Any
    # What must take the key's place, where leaving it out would change the run.
    instead: Any = None


def refuse_idle(given: Flat, run: RunSettings) -> None:
    """Refuses a given key that would have no effect, unless it only switches off what is off anyway."""
    for key, idle in idle_keys(given, flat_settings(run)).items():
        # `resolve` has refused any window but 1.
        if key != _WINDOW and (idle.default or given[key] != idle.default):
            raise BadInput(f"{key} {idle.reason}")


def in_effect(given: Flat, idle: dict[str, Idle] | None = None) -> Flat:
    """The same run's settings without the idle keys, or without those in `idle`."""
    idle = idle_keys(given) if idle is None else idle
    replaced = {key: why.instead for key, why in idle.items() if why.instead is not None}
    return {key: value for key, value in (given | replaced).items() if key not in idle or key in replaced}


def idle_keys(given: Flat, resolved: Flat | None = None) -> dict[str, Idle]:
    """Those of the given keys that have no effect, among themselves or in the `resolved` settings."""
    flat = resolved or given
    shared = with_defaults(flat)
    idle = {key: why for key, why in _idle_in(shared).items() if key in given}
    own_idle: dict[tuple[str, str, bool], Idle] = {}
    for label in members(flat):
        agent, own = settings_of_agent(flat, label), below(given, f"population.{label}")
        here = _idle_in(agent)
        # An agent's own key that repeats the shared one, as YAML's merge keys do, counts as inherited.
        inherited = {
            key
            for key, value in given.items()
            if (part := key.split(".")[0]) in PARTS
            and agent[part] == shared[part]
            and own.get(key, value) == value
        }
        idle = {key: why for key, why in idle.items() if key in here or key not in inherited}
        own_idle |= {(label, key, key in inherited): here[key] for key in own if key in here}
    return idle | {
        f"population.{label}.{key}": why
        for (label, key, is_inherited), why in own_idle.items()
        if key in idle or not is_inherited
    }


def _idle_in(flat: Flat) -> dict[str, Idle]:
    """Every idle key of one agent's settings, whether it is given or not."""
    models = settings_classes(flat)
    defaults = {k: v for prefix, model in models.items() for k, v in class_defaults(model, prefix).items()}
    values = defaults | flat
    idle: dict[str, Idle] = {}
    for prefix, model in models.items():
        for key, switch, needs in _needs(model, prefix):
            exempt = needs.unless and any(flat[other] for other in flat if is_within(other, *needs.unless))
            if switch in values and not exempt and (reason := _why_unmet(needs, switch, values[switch])):
                idle.setdefault(key, Idle(reason, switch, defaults[key]))
    if not find_protocol(flat["protocol"]).windowed:
        idle[_WINDOW] = Idle(f"does not apply to protocol={flat['protocol']}", "protocol", defaults[_WINDOW])
    # A value of the wrong type is refused later, in its own words.
    with contextlib.suppress(TypeError, BadInput):
        if _DEGREE in flat and _DEGREE not in idle:
            most = (flat if "agents" in flat else resolve_game(flat))["agents"] - 1
            if flat[_DEGREE] > most:
                reason = f"is {flat[_DEGREE]}, but with agents={most + 1} an agent has at most {most} links"
                instead = most if most >= defaults[_DEGREE] else None
                idle[_DEGREE] = Idle(reason, "agents", defaults[_DEGREE], instead)
    return idle


def _why_unmet(needs: Needs, switch: str, value: Any) -> str | None:
    found = f"{switch}={as_typed(value)}"
    if needs.value is not ... and spelling(value) != spelling(needs.value):
        return f"does not apply to {found}, only to {switch}={as_typed(needs.value)}"
    if needs.among and spelling(value) not in needs.among:
        return f"does not apply to {found}, only to {', '.join(map(as_typed, needs.among))}"
    return f"has no effect with {found}" if spelling(value) == spelling(needs.other_than) else None


@functools.lru_cache(64)
def _needs(model: type[Settings], prefix: str) -> list[tuple[str, str, Needs]]:
    """Each key, the whole key that it depends on, and how. A group's needs hold for all its keys."""
    found, keys = [], dict(fields(model, prefix))
    for name, field in model.model_fields.items():
        for needs in (mark for mark in field.metadata if isinstance(mark, Needs)):
            switch = prefix + needs.key if prefix + needs.key in keys else needs.key
            found += [(key, switch, needs) for key in keys if is_within(key, prefix + name)]
        if prefix + name not in keys:
            found += _needs(cast(type[Settings], field.annotation), f"{prefix}{name}.")
    return found
