"""One finished epoch of all roles and seeds, as the folder and the watchers get it."""

from dataclasses import dataclass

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


def is_count(figure: str) -> bool:
    return figure == "messages" or figure.startswith("messages_")
