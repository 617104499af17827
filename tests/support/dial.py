"""A protocol for searches. It has a module of its own, since every trial imports it anew."""

import numpy as np

import quidpro


class Dial(quidpro.Protocol):
    """Logs its setting as a figure, so that the best trial is known."""

    class Settings(quidpro.Protocol.Settings):
        level: float = 0.5

    def figures(self, rollout):
        level = self.settings.level
        return {"level": np.full(len(self.seat.seeds), np.nan if level < 0 else level)}
