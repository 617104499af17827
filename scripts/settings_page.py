"""Writes docs/reference/settings.md from the settings' classes. Run it with `make docs`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from env_server.adapters.game import PettingZooGame
from orchestrator.config.defaults import profile_rules
from orchestrator.config.keys import fields
from orchestrator.config.resolve import CATALOGUE
from orchestrator.config.sources import as_typed
from quidpro.settings import RunSettings, Settings

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "settings.md"
INTRODUCTION = """\
<!-- Written by `make docs` from the docstrings of the settings' classes. Edit those, not this page. -->

# Settings

This page lists every key. [Configuration](configuration.md) says how to give them, and which need others.
The [profile](configuration.md#presets-and-profiles) may replace a default that is marked †, depending on the
game and the method. A run's `config.yaml` has the values that it used."""

TYPES = {
    "integer": "integer",
    "number": "number",
    "boolean": "`true`, `false`",
    "string": "text",
    "array": "list",
}
BOUNDS = {
    "minimum": "≥",
    "exclusiveMinimum": ">",
    "maximum": "≤",
    "exclusiveMaximum": "<",
    "maxLength": "of length ≤",
}


def blocks() -> Iterator[str]:
    yield from (INTRODUCTION, "## General", table(RunSettings))
    for part, (entries, settings_of) in CATALOGUE.items():
        yield f"## {part.capitalize()}s"
        for name, entry in entries.items():
            yield f"### `{part}={name}`"
            yield f"{entry.summary[0].upper()}{entry.summary[1:]}."
            yield table(settings_of(name), part, name)
        if part == "game":
            yield "### PettingZoo and Gymnasium environments"
            yield "These keys apply to `game=module:factory`. Any other `game.*` key goes to the factory."
            yield table(PettingZooGame.Settings, part)


def table(model: type[Settings], part: str = "", name: str = "") -> str:
    rows = [
        (f"`{key}`", default(key, field, part, name), values(key, field), meaning(field))
        for key, field in fields(model, part and f"{part}.")
    ]
    if not rows:
        return "It has no settings."
    lines = [("Key", "Default", "Values", "Meaning"), ("---",) * 4, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def default(key: str, field: FieldInfo, part: str, name: str) -> str:
    if not isinstance(field.default, str | int | float):
        return ""
    return f"`{as_typed(field.default)}`" + (" †" if in_profile(key, part, name) else "")


def in_profile(key: str, part: str, name: str) -> bool:
    """Whether a rule of the profiles can set the key for this game, protocol or learner."""
    return any(key in rule["set"] and name in rule["when"].get(part, [name]) for rule in profile_rules())


def values(key: str, field: FieldInfo) -> str:
    if key in CATALOGUE:
        return f"one of the [{key}s](#{key}s), or `module:name`"
    return allowed(TypeAdapter(Annotated[field.annotation, field]).json_schema())


def allowed(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", ".join(filter(None, map(allowed, schema["anyOf"])))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{as_typed(value)}`" for value in schema.get("enum", [schema.get("const")]))
    bounds = (
        f"{sign} {schema[name]:,}".removesuffix(".0") for name, sign in BOUNDS.items() if name in schema
    )
    return f"{TYPES.get(schema.get('type', ''), '')} {' and '.join(bounds)}".strip()


def meaning(field: FieldInfo) -> str:
    return " ".join((field.description or "").split()).replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text("\n\n".join(blocks()) + "\n", "utf-8")
