"""Test a game, protocol or learner with a few very short runs, and explain what is wrong."""

import argparse

from quidpro.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="MODULE:NAME", help="such as my_protocol:MyProtocol, or a built-in name"
    )
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="settings for the runs, such as `game=harvest`"
    )


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config import parse_assignments
    from orchestrator.config.sources import spelling
    from orchestrator.experiments.checking.checks import PluginChecks, plugin_kind

    name = spelling(arguments.name)
    kind = plugin_kind(name)
    checks = PluginChecks(kind, name, parse_assignments(arguments.settings))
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
