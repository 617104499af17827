"""What a search makes of a run: one number for each seed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.analysis.reports.statistics import mean
from orchestrator.storage.figure_names import display_name
from quidpro.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Objective:
    metric: str
    # How many of the last epochs count.
    last: int
    minimise: bool

    @property
    def name(self) -> str:
        return display_name(self.metric)

    @property
    def sign(self) -> int:
        """A score times this is better the higher it is."""
        return -1 if self.minimise else 1

    def by_seed(self, metrics: pd.DataFrame, epoch: int | None = None) -> Floats:
        """Each seed's mean over the last epochs, up to `epoch` if given. NaN where it has no value."""
        seeds = metrics["seed"].nunique()
        if self.metric not in metrics:
            return np.full(seeds, np.nan)
        return mean(metrics[self.metric].to_numpy(float).reshape(-1, seeds)[:epoch][-self.last :])

    def score(self, metrics: pd.DataFrame, epoch: int | None = None) -> float:
        """NaN unless every seed has a finite value, since leaving out a bad seed would flatter a trial."""
        values = self.by_seed(metrics, epoch)
        return float(values.mean()) if np.isfinite(values).all() else np.nan
