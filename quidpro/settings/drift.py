"""Rewards whose scale changes over the epochs (Altmann et al. 2026)."""

import math
from typing import Annotated, Literal

from pydantic import Field

from quidpro.settings.base import Formerly, Needs, Settings

# The column of metrics.csv that a run with drift adds.
DRIFT_FACTOR = "drift_factor"


class DriftSettings(Settings):
    schedule: Annotated[Literal["none", "linear-increase", "exponential-decay"], Formerly("none")] = "none"
    """How the factor on the rewards that agents get changes from epoch to epoch. It starts at 1."""
    epochs: Annotated[int, Needs("schedule", other_than="none"), Formerly(1000)] = Field(1000, ge=1, le=10**9)
    """The epochs in which that factor grows by 1, or is divided by e."""

    @property
    def on(self) -> bool:
        return self.schedule != "none"

    def factor(self, epoch: int) -> float:
        """It does not depend on the run's length, so a run that is extended keeps its past."""
        elapsed = (epoch - 1) / self.epochs
        match self.schedule:
            case "linear-increase":
                return 1 + elapsed
            case "exponential-decay":
                return math.exp(-elapsed)
            case "none":
                return 1
