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
    from orchestrator.experiments.checking.checks import Checks, part_of

    name = spelling(arguments.name)
    part = part_of(name)
    trials = Checks(part, name, parse_assignments(arguments.settings))
    run, steps = trials.plan.run, trials.plan.game.steps
    print(
        f"game={run.game.name} protocol={run.protocol.name} learner={run.learner.name} agents={run.agents} "
        f"game.steps={steps} seeds={run.seeds} episodes={run.episodes}"
    )
    for verdict in trials:
        status = "FAILED" if verdict.problem else "skipped" if verdict.skipped else "ok"
        reason = f" ({verdict.skipped})" if verdict.skipped else ""
        print(f"  {status:<9}{verdict.promise}{reason}", flush=True)
        if verdict.problem:
            raise BadInput(f"the {part} {name} failed the check: {verdict.problem}")
    print(f"The {part} {name} passed.")
