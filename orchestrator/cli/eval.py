"""Play a trained run without learning: as it is, or with deviants, faults or other runs' agents."""

import argparse

import orchestrator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the trained run, which is only read")
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help="such as `epochs=20`, `deviants.0=silent`, `network.loss=0.1`, or `borrow.1=DIR` for cross-play",
    )
    parser.add_argument(
        "--out", metavar="DIR", help="where the results go; by default a new folder in evals/"
    )
    parser.add_argument("--gif", action="store_true", help="also draw an episode, as episode.gif there")


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config import parse_assignments

    settings = parse_assignments(arguments.settings)
    orchestrator.evaluate(arguments.folder, settings, out=arguments.out, gif=arguments.gif)
