"""The subcommands that show and test games, protocols and learners."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from orchestrator.cli import parameters
from quidpro.errors import BadInput
from quidpro.plugins.catalogue import suggest

if TYPE_CHECKING:
    from orchestrator.experiments.checking.checks import CheckResult
    from quidpro.plan import Plan
    from quidpro.settings import Settings


def check(
    words: parameters.PluginAndAssignments,
    agent: Annotated[
        str | None,
        Option(
            metavar="COMMAND", help="Test a program that takes a file of credentials as its last argument"
        ),
    ] = None,
) -> None:
    """Test your own game, protocol, learner, network or agent in very short runs."""
    from orchestrator.config.sources import parse_assignments, spelling

    if bool(words and "=" not in words[0]) == (agent is not None):
        raise BadInput("give either a name, such as sharing:Sharing, or --agent with a command in quotes")
    if agent is None:
        from orchestrator.experiments.checking.checks import PluginChecks, plugin_kind

        kind = plugin_kind(name := spelling(words[0]))
        subject, checks = f"{kind} {name}", PluginChecks(kind, name, parse_assignments(words[1:]))
        print(_describe(checks.plan))
        for result in checks:
            _show(result)
        problem = result.problem
    else:
        from orchestrator.experiments.checking.conformance import AgentChecks

        subject, conformance = "agent", AgentChecks(agent, parse_assignments(words))
        print(f"{_describe(conformance.plan)}\nThe agent plays role {conformance.role}.", flush=True)
        problem = conformance.run(_show)
    if problem:
        raise BadInput(f"the {subject} failed the check: {problem}")
    print(f"The {subject} passed.")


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


def _describe(plan: Plan) -> str:
    run = plan.run
    return (
        f"game={run.game.name} protocol={run.protocol.name} learner={run.learner.name} agents={run.agents} "
        f"game.steps={plan.game.steps} seeds={run.seeds} episodes={run.episodes}"
    )


def _show(result: CheckResult) -> None:
    status = (
        "FAILED" if result.problem else "skipped" if result.skipped else "warning" if result.warning else "ok"
    )
    remark = result.skipped or result.warning
    print(f"  {status:<9}{result.description}{f' ({remark})' if remark else ''}", flush=True)


def _settings(title: str, model: type[Settings], prefix: str) -> None:
    from orchestrator.config.keys import fields
    from orchestrator.config.sources import as_words

    rows = {}
    for key, field in fields(model, prefix):
        plain = isinstance(field.default, str | int | float)
        rows[as_words({key: field.default}) if plain else key] = field.description or ""
    _section(title, rows)


def _section(title: str, rows: Mapping[str, str]) -> None:
    width = max(map(len, rows), default=0)
    print(title, *(f"  {name:<{width}}  {text}" for name, text in rows.items()), "", sep="\n")
