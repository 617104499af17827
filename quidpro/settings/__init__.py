"""The settings of a run. Those of games, protocols and learners stand beside their classes."""

from quidpro.settings.base import Needs, Settings
from quidpro.settings.run import Choice, RunSettings

__all__ = ["Choice", "Needs", "RunSettings", "Settings"]
