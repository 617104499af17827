"""Defaults that depend on other settings, from the rules in `profiles/`."""

import contextlib
import functools
from pathlib import Path

import yaml

from orchestrator.config.sources import Flat


def defaults_for(chosen: Flat) -> Flat:
    """What the rules `set` whose `when` holds. A rule with more conditions wins over one with fewer."""
    defaults: Flat = {}
    shares: dict[str, float] = {}
    per_agent: dict[str, int] = {}
    for rule in profile_rules():
        if all(chosen.get(key) in wanted for key, wanted in rule["when"].items()):
            defaults |= rule["set"]
            shares |= rule.get("at_most_share_of_epochs", {})
            per_agent |= rule.get("at_least_per_agent", {})
    # A bad `agents` or `epochs` is refused later, in its own words.
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        agents = int(chosen.get("agents", 0))
        defaults |= {key: max(defaults[key], each * agents) for key, each in per_agent.items()}
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        epochs = max(0, float((defaults | chosen)["epochs"]))
        defaults |= {key: min(defaults[key], int(share * epochs)) for key, share in shares.items()}
    return defaults


@functools.cache
def profile_rules() -> list[dict[str, Flat]]:
    files = sorted((Path(__file__).parent / "profiles").glob("*.yaml"))
    rules = [rule for file in files for rule in yaml.safe_load(file.read_bytes())]
    for rule in rules:
        rule["when"] = {key: v if isinstance(v, list) else [v] for key, v in rule["when"].items()}
    return sorted(rules, key=lambda rule: len(rule["when"]))
