"""Defaults that depend on other settings, from the rules in `profiles/`."""

import functools
from pathlib import Path
from typing import Any

import yaml

from orchestrator.config.sources import Flat


def defaults_for(chosen: Flat) -> Flat:
    """What the rules `set` whose `when` holds. A rule with more conditions wins over one with fewer."""
    defaults: Flat = {}
    for rule in _rules():
        if all(chosen.get(key) in _listed(wanted) for key, wanted in rule["when"].items()):
            defaults |= rule["set"]
    return defaults


@functools.cache
def _rules() -> list[dict[str, Flat]]:
    files = sorted((Path(__file__).parent / "profiles").glob("*.yaml"))
    rules = [rule for file in files for rule in yaml.safe_load(file.read_bytes())]
    return sorted(rules, key=lambda rule: len(rule["when"]))


def _listed(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]
