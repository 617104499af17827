"""From what a user types to a checked plan."""

from orchestrator.config.overrides import gather
from orchestrator.config.resolve import resolve
from orchestrator.config.sources import Flat, parse_assignments

__all__ = ["Flat", "gather", "parse_assignments", "resolve"]
