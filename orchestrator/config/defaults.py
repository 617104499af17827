"""Defaults that depend on other settings, from the rules in `profiles/`."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import yaml

from orchestrator.config.sources import Flat


def defaults_for(chosen: Flat) -> Flat:
    """What the rules `set` whose `when` holds. A rule with more conditions wins over one with fewer."""
    defaults: Flat = {}
    shares: dict[str, float] = {}
    agents = 0
    # A bad `agents` or `epochs` is refused later, in its own words.
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        agents = max(0, int(chosen.get("agents", 0)))
    for rule in profile_rules():
        enough = agents >= rule.get("from_agents", 0)
        if enough and all(chosen.get(key) in wanted for key, wanted in rule["when"].items()):
            defaults |= rule["set"]
            shares |= rule.get("at_most_share_of_epochs", {})
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        epochs = max(0, float((defaults | chosen)["epochs"]))
        defaults |= {key: min(defaults[key], int(share * epochs)) for key, share in shares.items()}
    return defaults


@functools.cache
def profile_rules() -> list[dict[str, Any]]:
    files = sorted((Path(__file__).parent / "profiles").glob("*.yaml"))
    rules = [rule for file in files for rule in yaml.safe_load(file.read_bytes())]
    for rule in rules:
        rule["when"] = {key: v if isinstance(v, list) else [v] for key, v in rule["when"].items()}
    return sorted(rules, key=lambda rule: len(rule["when"]))
