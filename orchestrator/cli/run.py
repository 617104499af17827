"""Train agents, and write a run folder."""

import argparse
import shlex

import orchestrator
from orchestrator.cli import add_settings, split_source
from quidpro.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "game=coin agents=4 protocol=si-mate")
    parser.add_argument("--out", metavar="DIR", help="the run folder; by default a new one under runs/")
    # Hydra's way to ask for a sweep.
    parser.add_argument("-m", "--multirun", action="store_true", help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config import parse_assignments

    sweep = shlex.join(["quidpro", "sweep", *arguments.settings, "--out", arguments.out or "DIR"])
    if arguments.multirun:
        raise BadInput(f"-m: `run` trains one combination. To try several, use: {sweep}")
    source, words = split_source(arguments.settings)
    typed = parse_assignments(words)
    for key in typed.keys() & {"out", "quiet"}:
        raise BadInput(f"{key} is not a setting. The only option is --out DIR.")
    try:
        orchestrator.run(source, out=arguments.out, **typed)
    except BadInput as error:
        # Only now, since a comma is right in some values, such as trace.epochs=1,5.
        if any(isinstance(value, str) and "," in value and key in str(error) for key, value in typed.items()):
            raise BadInput(f"{error}\nTo try several values, use: {sweep}") from None
        raise
