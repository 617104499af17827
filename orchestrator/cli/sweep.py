"""Train every combination of comma-separated values. Run it again to continue or extend the sweep."""

import argparse
import shlex
from pathlib import Path

from orchestrator.cli import add_settings, split_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "protocol=none,mate,si-mate agents=2,4 seeds=5")
    parser.add_argument("--out", metavar="DIR", required=True, help="gets a folder for each run")
    parser.add_argument("--cores", metavar="N", type=int, help="how many cores to keep busy; by default all")


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.analysis.terminal import show, table
    from orchestrator.config.grid import parse_axes
    from orchestrator.experiments.sweeps import sweep_axes

    source, words = split_source(arguments.settings)
    done = sweep_axes(source, parse_axes(words), Path(arguments.out), arguments.cores, quiet=False)
    results = table("Final welfare", "run", "mean", "sd of seeds")
    for run in done.runs:
        final = run.summary["final"]["efficiency"]
        spread = "" if final["std"] is None else f"{final['std']:.3f}"
        results.add_row(run.path.name, f"{final['mean']:.3f}", spread)
    show("", results, f"For curves and tables, run: quidpro report {shlex.quote(str(done.path))}")
