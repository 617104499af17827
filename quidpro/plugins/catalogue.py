"""Finds games, protocols and learners by name, without importing those that a run does not use."""

import difflib
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from quidpro.errors import BadInput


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
            f"{key}: there is no {key} called {name!r}.{suggest(name, entries)} "
            f"Choose from {', '.join(entries)}, or give module:name for your own."
        )
    # It needs pydantic, which `--help` does without.
    from quidpro.plugins.loading import import_plugin

    return import_plugin(key, name)


def nearest(word: str, valid: Iterable[str]) -> str | None:
    """The valid name that a word misspells or begins, if there is one."""
    word, names = word.lower(), {name.lower(): name for name in valid}
    near = difflib.get_close_matches(word, names, n=1, cutoff=0.7) or [
        # In a short word, two swapped letters leave little that matches.
        name
        for name in names
        if sorted(name) == sorted(word) or (len(word) >= 3 and name.startswith(word))
    ]
    return names[near[0]] if near else None


def suggest(word: str, valid: Iterable[str]) -> str:
    """A question to follow a refusal's last sentence, or nothing if no name is near."""
    return f" Did you mean {name!r}?" if (name := nearest(word, valid)) else ""
