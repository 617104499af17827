"""Compare runs, finished or not, on one HTML page. Its figures and tables are also written as files."""

import argparse

import orchestrator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="DIR", help="a run, or a folder that holds runs")
    parser.add_argument("--out", metavar="DIR", help="by default DIR/report, or ./report for several")
    parser.add_argument(
        "--metric", default="efficiency", metavar="NAME", help="the column of metrics.csv to rank by"
    )
    parser.add_argument(
        "--baseline", metavar="LABEL", help="the series to improve on; by default `none`, or else the first"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="X",
        help="count the epochs to this value; by default 90%% of the way to the best final mean",
    )


def main(arguments: argparse.Namespace) -> None:
    options = vars(arguments)
    orchestrator.report(*options.pop("folders"), **options)
