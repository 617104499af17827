"""One finished epoch of all roles and seeds, as the folder and the watchers get it."""

from dataclasses import dataclass

import numpy as np

from quidpro.arrays import Figures, Floats
from quidpro.exchange.meter import MESSAGES, PAYLOAD_BYTES, Traffic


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
    """Whether a figure is added up over the roles, where others are averaged."""
    return figure in (MESSAGES, PAYLOAD_BYTES) or figure.startswith(f"{MESSAGES}_")
