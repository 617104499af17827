"""Continue a run from its last checkpoint, or extend it."""

import argparse

import orchestrator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the run folder")
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help="`epochs`, or settings that change no result, such as `transport` and `launcher`",
    )


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config import parse_assignments

    orchestrator.resume(arguments.folder, parse_assignments(arguments.settings))
