"""Train agents, and write a run folder."""

import argparse

import orchestrator
from orchestrator.commands import add_settings, read_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "game=coin agents=4 protocol=si-mate")
    parser.add_argument("--out", metavar="DIR", help="the run folder; by default a new one under runs/")


def main(arguments: argparse.Namespace) -> None:
    orchestrator.run(read_settings(arguments.settings), out=arguments.out)
