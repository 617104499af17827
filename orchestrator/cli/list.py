"""Show what can be chosen, or the settings of one game, protocol or learner."""

import argparse
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from quidpro.errors import BadInput

if TYPE_CHECKING:
    from quidpro.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="a game, protocol or learner, such as si-mate")


def main(arguments: argparse.Namespace) -> None:
    if arguments.name:
        _list_one(arguments.name)
    else:
        _list_all()


def _list_all() -> None:
    from orchestrator.config.resolve import CATALOGUE
    from orchestrator.config.sources import PRESETS
    from orchestrator.launchers import LAUNCHERS
    from quidpro.settings import RunSettings
    from quidpro.transports import TRANSPORTS

    # A preset's first line is a comment that describes it.
    _section(
        "presets", ((name, path.read_text("utf-8").splitlines()[0][2:]) for name, path in PRESETS.items())
    )
    choices = {part: entries for part, (entries, _) in CATALOGUE.items()}
    for key, entries in (choices | {"transport": TRANSPORTS, "launcher": LAUNCHERS}).items():
        _section(f"{key}=", ((name, entry.summary) for name, entry in entries.items()))
    _settings("settings", RunSettings, "")
    print("`quidpro list NAME` shows the settings of a game, protocol or learner.")


def _list_one(typed: str) -> None:
    from orchestrator.config.resolve import CATALOGUE
    from orchestrator.config.sources import spelling
    from quidpro.plugins.catalogue import suggest

    name = spelling(typed)
    parts = [part for part, (entries, _) in CATALOGUE.items() if name in entries]
    if not parts:
        known = [known for entries, _ in CATALOGUE.values() for known in entries]
        raise BadInput(
            f"there is no game, protocol or learner {typed!r}.{suggest(name, known)} "
            "`quidpro list` shows them all."
        )
    for part in parts:
        entries, settings_of = CATALOGUE[part]
        _settings(f"{part}={name}: {entries[name].summary}", settings_of(name), f"{part}.")


def _settings(title: str, model: "type[Settings]", prefix: str) -> None:
    from orchestrator.config.keys import fields

    rows = []
    for key, field in fields(model, prefix):
        plain = isinstance(field.default, str | int | float)
        default = f"={json.dumps(field.default).strip(chr(34))}" if plain else ""
        rows.append((key + default, field.description or ""))
    _section(title, rows)


def _section(title: str, rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    width = max((len(name) for name, _ in rows), default=0)
    print(title, *(f"  {name:<{width}}  {text}" for name, text in rows), "", sep="\n")
