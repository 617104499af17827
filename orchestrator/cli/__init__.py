"""A module for each subcommand. They import what they need late, so that `--help` answers at once."""

import argparse
import os


def add_settings(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="[PRESET | FILE.yaml] key=value",
        help=f"such as `{example}`; `quidpro list` shows the presets and keys",
    )


def split_source(words: list[str]) -> tuple[str | None, list[str]]:
    """The preset or file, if the first word is one, and the assignments."""
    # `Path.is_file` would raise on an assignment that is too long for a file name.
    if words and ("=" not in words[0] or os.path.isfile(os.path.expanduser(words[0]))):  # noqa: PTH111, PTH113
        return words[0], words[1:]
    return None, words
