"""Checks dotted keys against settings classes, and says what is wrong in the user's terms."""

import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from orchestrator.config.sources import Flat, spelling
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import nearest, suggest
from quidpro.settings import Choice, Settings
from quidpro.settings.run import MAX_AGENTS

# No path can hold a NUL, and no JSON a surrogate, which stands for a byte that was not UTF-8.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def fields(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every dotted key of a class. A game, protocol or learner counts as the one key that names it."""
    for name, field in model.model_fields.items():
        group = field.annotation
        if isinstance(group, type) and issubclass(group, Settings) and group is not Choice:
            yield from fields(group, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def class_defaults(model: type[Settings], prefix: str) -> Flat:
    return {key: field.default for key, field in fields(model, prefix)}


def is_within(key: str, *groups: str) -> bool:
    """Whether the key is one of these, or lies below one."""
    return f"{key}.".startswith(tuple(f"{group}." for group in groups))


def below(flat: Mapping[str, Any], group: str) -> Flat:
    """The keys under `group.`, without that prefix."""
    return {
        key.removeprefix(f"{group}."): value for key, value in flat.items() if key.startswith(f"{group}.")
    }


def members(flat: Flat) -> list[str]:
    """The agents that have keys under `population`. A number that no run could have is refused later."""
    numbers = (match[1] for key in flat if (match := re.match(r"population\.([0-9]{1,3})\.", key)))
    return [number for number in dict.fromkeys(numbers) if int(number) < MAX_AGENTS]


def build[S: Settings](model: type[S], flat: Flat, prefix: str = "") -> S:
    """The settings for dotted keys. `prefix` is what the user typed before them."""
    known = dict(fields(model))
    literals = {key: _literals(field.annotation) for key, field in known.items()}
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        # Pydantic would take it for 0 or 1.
        if isinstance(value, bool) and key in known and known[key].annotation in (int, float):
            raise BadInput(f"{prefix}{key}={str(value).lower()}: give a number")
        if _NOT_TEXT.search(word := f"{prefix}{key}={value}"):
            raise BadInput(f"{word!r} is not plain text in UTF-8")
        *groups, leaf = key.split(".")
        node = nested
        for group in groups:
            node = node.setdefault(group, {})
            if not isinstance(node, dict):
                raise BadInput(f"{prefix}{key}: {group} cannot be both a value and a group of settings")
        node[leaf] = spelling(value) if spelling(value) in literals.get(key, ()) else value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        raise BadInput(_explain(error, flat, literals, prefix)) from None


def unknown_key(key: str, valid: list[str], remark: str) -> BadInput:
    """The refusal of a key, which suggests the nearest valid one."""
    group, _, name = key.rpartition(".")
    # The right name without its group, as in `lr`, is nearer than any spelling.
    regrouped = [other for other in valid if other.rpartition(".")[2] == name]
    # A shared group would make any two keys look alike, so only the names within it are compared.
    siblings = {other.removeprefix(f"{group}."): other for other in valid if other.startswith(f"{group}.")}
    if regrouped:
        guess: str | None = nearest(key, regrouped) or regrouped[0]
    else:
        guess = siblings.get(nearest(name, siblings) or "") if siblings else nearest(key, valid)
    hint = f"The nearest valid key is {guess}." if guess else "`quidpro list` shows the valid keys."
    return BadInput(f"{key} {remark}. {hint}")


def _literals(annotation: Any) -> list[Any]:
    """The values that a `Literal`, or a union with one, lists."""
    if typing.get_origin(annotation) is Literal:
        return list(typing.get_args(annotation))
    return [word for member in typing.get_args(annotation) for word in _literals(member)]


def _explain(error: ValidationError, flat: Flat, literals: Mapping[str, list[Any]], prefix: str) -> str:
    reasons: dict[str, list[str]] = {}
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        # A union's errors have their branch after the key.
        key = next((key for key in flat if is_within(place, key)), place)
        reason = problem["msg"].removeprefix("Value error, ")
        reasons.setdefault(key, []).append(reason[0].lower() + reason[1:])
    lines = []
    for key, whys in reasons.items():
        value, choices = flat.get(key), [word for word in literals.get(key, ()) if isinstance(word, str)]
        subject = f"{prefix}{key}={value}" if key in flat else f"{prefix}{key}".rstrip(".") or "settings"
        hint = suggest(value, choices) if isinstance(value, str) else ""
        lines.append(f"{subject}: {', or '.join(whys)}.{hint}")
    return "\n".join(lines)
