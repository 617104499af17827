"""Turns what a user gave for a folder or file into a path."""

import os
from pathlib import Path


def as_path(given: str | os.PathLike[str]) -> Path:
    """Expands `~` as a shell does. A path that has been through here comes out again as it is."""
    return literal(Path(os.path.expanduser(given)))


def literal(path: Path) -> Path:
    """The same path, in a form that no library takes for a home folder."""
    return path.absolute() if str(path).startswith("~") else path
