"""Turns several values for some keys into a checked plan for each combination."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent_node.protocols import find_protocol
from orchestrator.config.idle import in_effect, refuse_idle
from orchestrator.config.keys import fields, is_within, members
from orchestrator.config.overrides import gather
from orchestrator.config.resolve import CATALOGUE, name_of, resolve, with_defaults
from orchestrator.config.sources import (
    PARTS,
    Flat,
    Source,
    as_words,
    flat_settings,
    flatten,
    parse_assignments,
    parse_value,
    spelling,
)
from quidpro.errors import BadInput
from quidpro.plan import Plan

# The values to try, for each dotted key.
Axes = dict[str, list[Any]]
# Combinations that cannot be played, each with the reason.
Refusals = list[tuple[Flat, BadInput]]

MAX_COMBINATIONS = 10_000


@dataclass(frozen=True)
class Point:
    """One combination."""

    # The keys with several values that apply here, each with its value as the plan has it.
    varied: Flat
    plan: Plan

    @property
    def label(self) -> str:
        return as_words(self.varied)


def parse_axes(words: Iterable[str]) -> Axes:
    """Reads `key=a,b,c` words. A comma within brackets or double quotes is part of a value."""
    axes = {}
    words = list(words)
    for key, word in zip(parse_assignments(words), words, strict=True):
        texts = list(_split(word.partition("=")[2]))
        if not all(text.strip() for text in texts):
            raise BadInput(f"{word!r} has an empty value; write key=a,b,c with no space")
        axes[key] = [parse_value(text) for text in texts]
    return axes


def as_axes(settings: Mapping[str, Any]) -> Axes:
    """Reads Python's values: a list, tuple, range or array holds several, and anything else is one."""
    axes = {}
    for key, value in flatten(settings).items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if not (values := list(value) if isinstance(value, list | tuple | range) else [value]):
            raise BadInput(f"{key}: the list of values is empty")
        axes[key] = [name_of(key, value) for value in values]
    return axes


def expand(source: Source, axes: Axes, refused: Refusals | None = None) -> list[Point]:
    """The cross product, over a preset's or file's settings, with the last key changing fastest.

    A key is left out where it does not apply, as `protocol.token` under `protocol=none`, and combinations
    that then come to the same settings count once. A key that applies nowhere is refused.
    With `refused`, a combination that cannot be played is noted there and left out.
    """
    if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise BadInput(f"these values make {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}")
    choices = [flatten(choice) for choice in cross(axes)]
    # A value may be a mapping, which sets several keys at once.
    tried = [{key: value} for key, values in axes.items() if len(values) > 1 for value in values]
    several = {key for setting in tried for key in flatten(setting)}
    points: dict[str, Point] = {}
    for point in combine(source, choices, several, refused):
        points.setdefault(point.plan.run.model_dump_json(), point)
    return list(points.values())


def combine(
    source: Source, choices: Sequence[Flat], several: Collection[str], refused: Refusals | None = None
) -> list[Point]:
    """A point for each choice of settings. `several` are the keys that tell them apart."""
    merged = [gather(source, choice) for choice in choices]
    points = []
    for choice, given in zip(choices, without_idle(merged, applicable), strict=True):
        varied = {key: value for key, value in choice.items() if key in given and key in several}
        try:
            plan = resolve(given)
            refuse_idle(given, plan.run)
        except BadInput as error:
            refusal = BadInput(f"with {as_words(varied)}: {error}" if varied else str(error))
            if refused is None:
                raise refusal from None
            refused.append((varied, refusal))
            continue
        resolved = flat_settings(plan.run)
        points.append(Point({key: resolved.get(key, value) for key, value in varied.items()}, plan))
    return points


def cross(axes: Axes) -> list[Flat]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def without_idle(choices: Sequence[Flat], fitting: Callable[[Flat], Flat]) -> list[Flat]:
    """Each choice without the keys that mean something only in others."""
    fitted = [(choice, fitting(choice)) for choice in choices]
    used = {key for choice, fit in fitted for key, value in fit.items() if value is choice[key]}
    # A key that applies nowhere stays in, to be refused with its reason.
    return [
        {
            key: fit[key] if key in used else value
            for key, value in choice.items()
            if key in fit or key not in used
        }
        for choice, fit in fitted
    ]


def applicable(given: Flat) -> Flat:
    """The settings that mean something beside the game, protocol, learner, transport and so on."""
    chosen = with_defaults(given)
    # `deviants.0=null,silent` sets an honest agent beside a deviant.
    idle = {key for key, value in given.items() if key.startswith("deviants.") and value is None}
    if not find_protocol(chosen["protocol"]).deviants:
        idle |= {key for key in given if key.startswith("deviants.")}
    prefixes = ["", *(f"population.{agent}." for agent in members(given))]
    for prefix, part in itertools.product(prefixes, PARTS):
        group = prefix + part
        model = CATALOGUE[part][1](spelling(str(chosen.get(group, chosen[part]))))
        if model.model_config["extra"] != "allow":
            own = dict(fields(model, f"{group}."))
            idle |= {key for key in given if key.startswith(f"{group}.") and not is_within(key, *own)}
    return in_effect({key: value for key, value in given.items() if key not in idle})


def _split(text: str) -> Iterator[str]:
    depth = start = 0
    for mark in re.finditer(r'"(?:\\.|[^"\\])*"?|[][{},]', text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if mark[0] == "," and depth <= 0:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]
