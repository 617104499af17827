"""One finished epoch of all roles and seeds, as the folder and the watchers get it."""

from dataclasses import dataclass

import numpy as np

from quidpro.arrays import Figures, Floats
from quidpro.exchange.meter import Traffic


@dataclass(frozen=True)
class Epoch:
    number: int
    figures: Figures
    traffic: Traffic
    # The seconds of every round, by role and kind.
    waits: dict[tuple[str, str], Floats]
    trace: list[str]


def seed_means(figures: Figures) -> dict[str, float]:
    """The mean over seeds of each figure that is defined in any."""
    return {name: float(np.nanmean(row)) for name, row in figures.items() if not np.isnan(row).all()}


def is_count(figure: str) -> bool:
    return figure == "messages" or figure.startswith("messages_")
