"""Settings that choose the episodes whose messages are written down. None of them changes a result."""

from typing import Self

from pydantic import model_validator

from quidpro.settings.base import Settings
from quidpro.settings.selection import Selection


class TraceSettings(Settings):
    epochs: Selection = None
    """Epochs whose messages are written to trace/, such as 1 or '1-3 5000'."""
    episodes: Selection = None
    """The episodes to trace, from 0; by default the first."""
    seeds: Selection = None
    """The seeds to trace; by default the first."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.episodes or self.seeds) and not self.epochs:
            raise ValueError("say which epochs to trace as well, such as trace.epochs=1")
        return self
