"""What the scripts share before they measure: the choice of rows, and the examples on the path."""

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).parent


def parser_with_rows(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", nargs="+", metavar="TEXT", help="only rows whose names hold one of these")
    return parser


def chosen(names: Iterable[str], rows: Sequence[str] | None) -> list[str]:
    return [name for name in names if rows is None or any(text in name for text in rows)]


def put_examples_on_path() -> None:
    """For this process and those that it starts. The scripts' own modules are then found too."""
    folders = [str(HERE), str(HERE.parent / "examples")]
    sys.path += folders
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
