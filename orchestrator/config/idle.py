"""Finds the keys that have no effect beside the other settings, from the `Needs` of their classes."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agent_node.protocols import find_protocol
from orchestrator.config.keys import below, fields
from orchestrator.config.resolve import CATALOGUE, resolve, settings_of_agent, with_defaults
from orchestrator.config.sources import PARTS, Flat, as_typed, flatten, spelling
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
    for key, idle in idle_keys(given, flatten(run.model_dump(mode="json"))).items():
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
    whole = resolved or given
    shared = with_defaults(whole)
    idle = {key: why for key, why in _idle_in(shared).items() if key in given}
    own_idle: dict[tuple[str, str, bool], Idle] = {}
    for label in dict.fromkeys(match[1] for key in whole if (match := re.match(r"population\.(\d+)\.", key))):
        flat, own = settings_of_agent(whole, label), below(given, f"population.{label}")
        here = _idle_in(flat)
        # An agent's own key that repeats the shared one, as YAML's merge keys do, counts as inherited.
        inherited = {
            key
            for key, value in given.items()
            if (part := key.split(".")[0]) in PARTS
            and flat[part] == shared[part]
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
    models = {f"{part}.": CATALOGUE[part][1](flat[part]) for part in PARTS} | {"": RunSettings}
    defaults = {key: value for prefix, model in models.items() for key, value in _defaults(model, prefix)}
    values, idle = defaults | flat, {}
    for prefix, model in models.items():
        for key, switch, needs in _needs(model, prefix):
            if key in idle or switch not in values or any(_is_on(other, flat) for other in needs.unless):
                continue
            if reason := _unmet(needs, switch, values[switch]):
                idle[key] = Idle(reason, switch, defaults[key])
    if not find_protocol(flat["protocol"]).windowed:
        idle[_WINDOW] = Idle(f"does not apply to protocol={flat['protocol']}", "protocol", defaults[_WINDOW])
    # A value of the wrong type is refused later, in its own words.
    with contextlib.suppress(TypeError, BadInput):
        if _DEGREE in flat and _DEGREE not in idle and flat[_DEGREE] > (most := _agents(flat) - 1):
            reason = f"is {flat[_DEGREE]}, but with agents={most + 1} an agent has at most {most} links"
            idle[_DEGREE] = Idle(
                reason, "agents", defaults[_DEGREE], most if most >= defaults[_DEGREE] else None
            )
    return idle


def _is_on(group: str, flat: Flat) -> bool:
    return any(value for key, value in flat.items() if f"{key}.".startswith(f"{group}."))


def _unmet(needs: Needs, switch: str, value: Any) -> str | None:
    found = f"{switch}={as_typed(value)}"
    if needs.value is not ... and spelling(value) != spelling(needs.value):
        return f"does not apply to {found}, only to {switch}={as_typed(needs.value)}"
    return f"has no effect with {found}" if spelling(value) == spelling(needs.other_than) else None


def _agents(flat: Flat) -> Any:
    game = {key: value for key, value in flat.items() if key.split(".")[0] == "game"}
    return flat["agents"] if "agents" in flat else resolve(game).run.agents


@functools.lru_cache(64)
def _defaults(model: type[Settings], prefix: str) -> list[tuple[str, Any]]:
    return [(key, field.default) for key, field in fields(model, prefix)]


@functools.lru_cache(64)
def _needs(model: type[Settings], prefix: str) -> list[tuple[str, str, Needs]]:
    """Each key, the whole key that it depends on, and how. A group's needs hold for all its keys."""

    def walk(model: type[Settings], prefix: str) -> Iterator[tuple[str, str, Needs]]:
        keys = [key for key, _ in fields(model, prefix)]
        for name, field in model.model_fields.items():
            within = [key for key in keys if f"{key}.".startswith(f"{prefix}{name}.")]
            for needs in (mark for mark in field.metadata if isinstance(mark, Needs)):
                switch = prefix + needs.key if prefix + needs.key in keys else needs.key
                yield from ((key, switch, needs) for key in within)
            if isinstance(field.annotation, type) and within != [prefix + name]:
                yield from walk(field.annotation, f"{prefix}{name}.")

    return list(walk(model, prefix))
