"""Measure how traffic and round times grow with the number of agents, on real processes.

By default: agents=2,4,8,16,32 protocol=mate,si-mate network.topology=full,ring transport=grpc,mqtt,
with untrained agents. Folders of finished runs, before the settings, measure their trained agents.
"""

import argparse
import itertools
import os

from orchestrator.cli import add_settings, split_source
from orchestrator.storage.paths import as_path
from quidpro.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "agents=4,8,16 protocol=mate,si-mate,dcl")
    parser.add_argument("--out", metavar="DIR", required=True, help="gets overhead.csv, a plot and the runs")
    parser.add_argument(
        "--recorded", action="store_true", help="start nothing, and report what the given folders' runs sent"
    )


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config.grid import parse_axes
    from orchestrator.config.sources import PRESETS
    from orchestrator.experiments.overhead import (
        fresh_trials,
        refuse_if_measured,
        run_trials,
        trained_trials,
    )

    words, out = arguments.settings, as_path(arguments.out)
    # `Path.is_dir` would raise on an assignment that is too long for a file name.
    given = itertools.takewhile(lambda word: word not in PRESETS and os.path.isdir(as_path(word)), words)  # noqa: PTH112
    folders = list(given)
    rest = words[len(folders) :]
    if arguments.recorded:
        if rest or not folders:
            raise BadInput(
                f"--recorded takes only folders of runs{f', and {rest[0]} is none' if rest else ''}"
            )
        if not all(as_path(folder).resolve().is_relative_to(out.resolve()) for folder in folders):
            refuse_if_measured(out)
    elif folders:
        folders = run_trials(trained_trials(folders, parse_axes(rest)), out)
    else:
        source, assignments = split_source(words)
        folders = run_trials(fresh_trials(source, parse_axes(assignments)), out)

    from orchestrator.analysis.overhead.report import report

    report(folders, out)
