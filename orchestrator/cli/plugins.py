"""The subcommands that show and test games, protocols and learners."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from orchestrator.cli import parameters
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import suggest

if TYPE_CHECKING:
    from quidpro.settings import Settings


def check(
    name: Annotated[str, Argument(metavar="MODULE:NAME", help="Such as sharing:Sharing, or a built-in name")],
    words: parameters.Assignments,
) -> None:
    """Test your own game, protocol, learner or network in very short runs."""
    from orchestrator.config.sources import parse_assignments, spelling
    from orchestrator.experiments.checking.checks import PluginChecks, plugin_kind

    kind = plugin_kind(name := spelling(name))
    checks = PluginChecks(kind, name, parse_assignments(words))
    run, steps = checks.plan.run, checks.plan.game.steps
    print(
        f"game={run.game.name} protocol={run.protocol.name} learner={run.learner.name} agents={run.agents} "
        f"game.steps={steps} seeds={run.seeds} episodes={run.episodes}"
    )
    for result in checks:
        status = "FAILED" if result.problem else "skipped" if result.skipped else "ok"
        reason = f" ({result.skipped})" if result.skipped else ""
        print(f"  {status:<9}{result.description}{reason}", flush=True)
        if result.problem:
            raise BadInput(f"the {kind} {name} failed the check: {result.problem}")
    print(f"The {kind} {name} passed.")


def list_choices(name: Annotated[str | None, Argument(help="A game, protocol or learner")] = None) -> None:
    """Show all that can be chosen, or the settings of one choice."""
    from orchestrator.config.resolve import CATALOGUE
    from orchestrator.config.sources import PRESETS, spelling
    from orchestrator.launchers import LAUNCHERS
    from quidpro.settings import RunSettings
    from quidpro.transports import TRANSPORTS

    choices = {part: entries for part, (entries, _) in CATALOGUE.items()}
    if not name:
        # A preset's first line is a comment that describes it.
        _section("presets", {key: f.read_text("utf-8").split("\n")[0][2:] for key, f in PRESETS.items()})
        for key, entries in (choices | {"transport": TRANSPORTS, "launcher": LAUNCHERS}).items():
            _section(f"{key}=", {choice: entry.summary for choice, entry in entries.items()})
        _settings("settings", RunSettings, "")
        print("`quidpro list NAME` shows the settings of a game, protocol or learner.")
    elif (choice := spelling(name)) in (known := [key for entries in choices.values() for key in entries]):
        for part, (entries, settings_of) in CATALOGUE.items():
            if choice in entries:
                _settings(f"{part}={choice}: {entries[choice].summary}", settings_of(choice), f"{part}.")
    else:
        hint = f"{suggest(choice, known)} `quidpro list` shows them all."
        raise BadInput(f"there is no game, protocol or learner {name!r}.{hint}")


def _settings(title: str, model: "type[Settings]", prefix: str) -> None:
    from orchestrator.config.keys import fields
    from orchestrator.config.sources import describe

    rows = {}
    for key, field in fields(model, prefix):
        plain = isinstance(field.default, str | int | float)
        rows[describe({key: field.default}) if plain else key] = field.description or ""
    _section(title, rows)


def _section(title: str, rows: Mapping[str, str]) -> None:
    width = max(map(len, rows), default=0)
    print(title, *(f"  {name:<{width}}  {text}" for name, text in rows.items()), "", sep="\n")
