"""Run a paper's experiments, and test its claims on the results. Run it again to continue."""

import argparse

from orchestrator.papers import PAPERS
from orchestrator.storage.paths import as_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summaries = "; ".join(f"{name}: {entry.summary}" for name, entry in PAPERS.items())
    parser.add_argument("paper", choices=PAPERS, type=str.lower, help=summaries)
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help="for every run, such as `transport=grpc` or `seeds=20`; `profile=paper` leaves out `tuned`",
    )
    parser.add_argument(
        "--quick", action="store_true", help="a short form, whose verdicts are not the full ones"
    )
    parser.add_argument("--out", metavar="DIR", help="by default runs/reproduce-PAPER, or ...-PAPER-quick")
    parser.add_argument("--cores", metavar="N", type=int, help="how many cores to keep busy; by default all")
    parser.add_argument(
        "--report-only", action="store_true", help="train nothing, and judge what has finished"
    )


def main(arguments: argparse.Namespace) -> None:
    from orchestrator.config import parse_assignments
    from orchestrator.papers.reproduction import reproduce

    out = arguments.out or f"runs/reproduce-{arguments.paper}{'-quick' * arguments.quick}"
    reproduce(
        arguments.paper,
        parse_assignments(arguments.settings),
        as_path(out),
        quick=arguments.quick,
        cores=arguments.cores,
        report_only=arguments.report_only,
    )
