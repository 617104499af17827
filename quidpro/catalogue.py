"""Finds games, protocols and learners by name, without importing those that a run does not use."""

import difflib
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from quidpro.errors import BadInput
from quidpro.plugins import import_plugin


@dataclass(frozen=True)
class Entry:
    """A built-in part: where its class is, and a line for `quidpro list`."""

    target: str
    summary: str
    # Where its settings are, if the class cannot be imported without torch.
    settings: str | None = None


def locate(key: str, name: str, entries: Mapping[str, Entry]) -> Any:
    """The object behind a built-in name or a user's `module:name`."""
    if name in entries:
        return pkgutil.resolve_name(entries[name].target)
    if ":" not in name:
        raise BadInput(
            f"{key}: there is no {key} called {name!r}. Did you mean {nearest(name, entries)!r}? "
            f"Choose from {', '.join(entries)}, or give module:name for your own."
        )
    return import_plugin(key, name)


def nearest(word: str, valid: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(valid), n=1, cutoff=0)[0]
