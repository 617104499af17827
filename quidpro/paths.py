"""Paths as users type them."""

import os


def expand_home(path: str | os.PathLike[str]) -> str:
    """Expands `~` as a shell does. `Path.expanduser` would raise for `~name` if there is no such user."""
    return os.path.expanduser(path)  # noqa: PTH111
